"""The expander boards' scenarios, with active-low enables, a divider, a panel and a start delay."""

from campaigns.expander_boards import ExpanderScenario
from sxmtest import pcb_rig

_OWN_FAULTS = ("button-stuck", "button-worn", "divider-open", "host-power-unwired")
_CLEAR_TAKES_S = 1.5  # from a hold's end: the debounce, the latch's pause, and two slow erases


class PcbScenario(ExpanderScenario):
    """The host runs throughout, so only a hold of 6 s may turn a running board off."""

    profiles = ("pex8749", "passive")
    faults_to_pick = (*ExpanderScenario.faults_to_pick, *_OWN_FAULTS * 2)
    _down_s = _cleared_by = 0.0

    def _more_edits(self):
        return pcb_rig.everything(self.profile)

    def _judge(self, seconds, running):
        self._watch_button(seconds)
        if self._two_witnesses_lie():
            self._excuse_cut(None)
        super()._judge(seconds, running)

    def _two_witnesses_lie(self):
        """Together they are a loss of mains, for all that the MCU can tell."""
        board = self.board
        return "divider-open" in board.parts["input"].damage and not board.switching.power_ok_wired

    def _watch_button(self, seconds):
        """Allows what a press of that length may do, as it ends. The next may continue it."""
        if self.board.switching.panel.is_pressed(self.board.time):
            self._down_s, self._timers["button up"] = self._down_s + seconds, 0
            return
        if self._down_s and not self._timers["button up"]:
            self._allow_press(self._down_s)
        self._timers["button up"] += seconds
        if self._timers["button up"] > 1:
            self._down_s = 0.0

    def _allow_press(self, down_s):
        self._must_stay_off, self._timers["no mains"] = False, 0
        if down_s > 1.8:
            self._latched, self._cleared_by = set(), self.board.time + _CLEAR_TAKES_S
        if down_s > 5.8 or (down_s > 1.8 and not all(self.gpus("powered"))):
            self._excuse_cut(None)

    def _read_latches(self):
        """The file still holds the latches that a hold of the button is about to clear."""
        if self.board.time > self._cleared_by:
            super()._read_latches()

    def _command(self):
        if self._one_lie or self.chance.random() < 0.5:
            return super()._command()
        seconds = self.chance.choice([0.03, 0.4, 0.4, 3, 3, 7])
        self.board.press_button(seconds)
        return "button", seconds
