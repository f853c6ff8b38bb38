"""The choice of instruction set, made once at import and shared by every kernel."""

cdef const Ops *chosen = fastest_ops()


cdef const Ops *current_ops() noexcept nogil:
    return chosen


def force_portable(bint portable):
    """Switch to the portable arithmetic, or back to the fastest that this CPU has."""
    global chosen
    chosen = portable_ops() if portable else fastest_ops()


def instruction_set():
    return chosen.name.decode()
