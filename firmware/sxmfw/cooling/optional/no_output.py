"""The PWM output of a fan that does not write to a wire of its own."""


class NoOutput:
    def set_duty(self, duty: int) -> None:
        pass
