"""What a relay owes its user, going only by the commands that were sent and by its coil."""

PAUSE_S = 7  # of a cycle or a self-test, whose witnesses take 5.5 s
STORED_AFTER_S = 0.3
RETRIED_AFTER_S = 11


class RelayDebt:
    """`off` and `latched` are None while a lost reply or a lost write leaves them unknown."""

    def __init__(self):
        self.off = self.latched = False
        self._pause_s = 0  # for which it may yet be open
        self._unstored_s = 0  # of running firmware, before the cut is surely in the flash

    @property
    def must_be_open(self):
        return bool(self.off or self.latched)

    def allow_a_pause(self, seconds=PAUSE_S):
        self._pause_s = max(self._pause_s, seconds)

    def before(self, action):
        """Call before a power command is sent. Returns what `after` needs."""
        was = self.off, self.latched, self._pause_s
        if action == "clear":
            self.latched = None
        elif action != "off" or not self.off:
            self.off = None
        if action == "cycle":
            self.allow_a_pause()
        return was

    def after(self, action, was, is_done, was_refused):
        if was_refused:
            self.off, self.latched, self._pause_s = was
        elif is_done and action == "clear":
            self.latched = False
        elif is_done:
            self.off = action == "off"
            if not self.off and self.latched is None:  # or it would have been refused
                self.latched = False

    def note_failed_write(self):
        self._unstored_s = RETRIED_AFTER_S

    def note_reset(self):
        if self._unstored_s:
            self.off, self.latched = self.off and None, self.latched and None

    def update(self, is_open, running):
        """Returns True as the relay is first seen open for no command, which is a latch."""
        self._pause_s = max(0, self._pause_s - running)
        self._unstored_s = max(0, self._unstored_s - running)
        if not is_open or self._pause_s or (self.off, self.latched) != (False, False):
            return False
        self.latched, self._unstored_s = True, max(self._unstored_s, STORED_AFTER_S)
        return True
