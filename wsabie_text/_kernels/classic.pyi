from wsabie_text._kernels.stepper import Stepper

class ClassicStepper(Stepper):
    def estimate_rank(self, document: int, seed: int) -> int: ...
