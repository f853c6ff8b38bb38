"""The model's methods that say why a label fits."""


class Explaining:
    """The explanation methods of `Wsabie`."""
