"""Puts an incident's news in words, for a phone's screen."""

import socket

from sxmctl.notify import relations
from sxmctl.notify.incidents import FOLLOW_UP_S, Member, News, Trouble
from sxmctl.notify.messages import Message
from sxmctl.state.views import HOST_ID

_LISTED = 4
_LONGEST_LINE = 500


def _line(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 1] + "…"


def _worst_first(members: list[Member]) -> list[Trouble]:
    """Of equals, a cause comes before its effects."""
    troubles = (each.trouble for each in members)
    return sorted(
        troubles,
        key=lambda each: (not each.is_cut, not each.is_critical, each.kind in relations.HEAT),
    )


def _listed(texts: list[str]) -> list[str]:
    texts = list(dict.fromkeys(texts))
    more = len(texts) - _LISTED
    return texts[:_LISTED] + [f"and {more} more"] * (more > 0)


def _expectations(members: list[Member]) -> list[str]:
    """Says what the user will not be told, or not at once."""
    troubles, lines = [each.trouble for each in members], []
    heats = (each for each in troubles if each.kind in relations.NO_COOLING | relations.HEAT)
    is_the_worst = any(each.is_cut or each.kind in relations.FAILED_PROTECTION for each in troubles)
    if any(each.is_critical for each in heats) and not is_the_worst:
        minutes = FOLLOW_UP_S / 60
        lines.append(f"Act now: if it gets worse, no other message comes for {minutes:.0f} min.")
    if quiet_s := max((each.quiet_s for each in members if each.returns), default=0):
        lines.append(f"It has come back, so the all-clear needs {quiet_s / 60:.0f} min without it.")
    return lines


def word(news: News) -> Message:
    subject, others = _worst_first(news.subject), _worst_first(news.others)
    first, boards = subject[0], sorted({each.board_name for each in subject + others})

    def placed(trouble: Trouble, text: str) -> str:
        return f"{trouble.board_name}: {text}" if len(boards) > 1 else text

    if news.what in ("began", "worse"):
        is_critical = any(each.is_critical for each in subject + others)
        kind, heading = ("failure", "Critical") if is_critical else ("warning", "Warning")
        heading = "Power cut" if first.is_cut else heading
        lines = _listed([placed(each, each.message) for each in subject])
        lines += _listed([f"Still: {placed(each, each.cause)}" for each in others])
        lines += _expectations(news.subject)
    else:
        first = min(subject, key=lambda each: (each.is_cut, not each.is_critical))
        kind, heading = ("info", "Partly over") if others else ("success", "All clear")
        lines = _listed(
            [
                f"Over: {placed(each, each.cause)}" + " (power was cut)" * each.is_cut
                for each in subject
            ]
        )
        lines += _listed([f"Not over: {placed(each, each.message)}" for each in others])
    is_end = news.what in ("partly-over", "over")
    gist = f"{first.part}'s {first.kind} has ended" if is_end else first.cause
    gist = gist.removeprefix("board's ") if is_end else gist
    if not is_end or others:
        explain = " and `sxmctl explain`" * (first.board != HOST_ID)  # it has no recorder
        lines.append(f"For more, run `sxmctl status`{explain} on {socket.gethostname()}.")
    return Message(
        type=kind,
        title=_line(f"{heading} on {', '.join(boards)}: {gist}"),
        body="\n".join(map(_line, lines)),
    )
