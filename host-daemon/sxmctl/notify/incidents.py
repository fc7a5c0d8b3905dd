"""Groups faults into incidents, and decides when one is news. It reads no clock."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from sxmctl.notify import relations
from sxmctl.state import endings
from sxmctl.state.situation import Situation

GATHER_S = 2.0  # for the faults that come with a critical one
WARNING_S = 5.0  # a shorter warning is no news
TOGETHER_S = 60.0
FOLLOW_UP_S = 900.0
PARTLY_OVER_S = 300.0
RESTART_S = 45.0  # for the daemon to find its faults again; a silent GPU takes it 30 s
UNLISTED_S = 60.0
# How long a fault must stay away to be over: at first, and each time that it has come back.
QUIET_S = (15.0, 60.0, 600.0, 3600.0)
RETURN_S = 6 * 3600.0  # after that, it is new
NOTE_S = 3600.0

Key = tuple[str, str, str]  # a board's id, a part and a kind


class Trouble(BaseModel):
    """A fault, a lost board, or a note such as an Xid."""

    board: str
    board_name: str
    part: str
    kind: str
    cause: str
    message: str
    is_critical: bool = False
    is_cut: bool = False
    is_note: bool = False  # it has no end, and so no all-clear

    @property
    def key(self) -> Key:
        return self.board, self.part, self.kind


class Member(BaseModel):
    """Its times are on the running daemon's clock, and so are not stored."""

    trouble: Trouble
    is_told: bool = False
    is_cut_told: bool = False
    returns: int = Field(0, ge=0, lt=len(QUIET_S))
    began_at: float = Field(-math.inf, exclude=True)
    seen_at: float = Field(-math.inf, exclude=True)
    over_at: float = Field(-math.inf, exclude=True)  # unless it is seen again

    @property
    def quiet_s(self) -> float:
        if self.trouble.is_note:
            return 0
        return QUIET_S[-1 if self.trouble.kind in relations.SELDOM_SEEN else self.returns]

    @property
    def has_news(self) -> bool:
        return not self.is_told or (self.trouble.is_cut and not self.is_cut_told)

    def see(self, trouble: Trouble, now: float) -> None:
        """Until it is told, it keeps its first words: a guard may soon have cooled the GPU."""
        is_new_cut = trouble.is_cut and not self.trouble.is_cut
        if is_new_cut:
            self.began_at = now
        if is_new_cut or self.is_told:  # a dead fan is only a warning while it has no power
            is_critical = trouble.is_critical or self.trouble.is_critical
            self.trouble = trouble.model_copy(update={"is_critical": is_critical})
        self.seen_at, self.over_at = now, now + self.quiet_s

    def explains(self, later: Trouble, now: float) -> bool:
        earlier, is_recent = self.trouble, now - self.began_at < TOGETHER_S
        if earlier.kind == later.kind and is_recent and not later.is_cut:
            return True
        if earlier.board != later.board:
            return False
        if later.kind in relations.FAILED_PROTECTION:
            return earlier.is_critical or earlier.kind in relations.HEAT
        lacks_power = earlier.is_cut or earlier.kind in relations.POWER_GONE
        if lacks_power and (later.is_note or later.kind in relations.AFTER_POWER_GONE):
            return is_recent or earlier.part == later.part
        return relations.leads_to(earlier.kind, later.kind)


class Incident(BaseModel):
    members: list[Member]
    told_at: float = Field(-math.inf, exclude=True)

    @property
    def told(self) -> list[Member]:
        return [each for each in self.members if each.is_told]

    def lasting(self, now: float) -> list[Member]:
        return [each for each in self.members if now < each.over_at]


@dataclass(frozen=True)
class News:
    what: Literal["began", "worse", "partly-over", "over"]
    subject: list[Member]  # those that began, or ended
    others: list[Member] = field(default_factory=list)  # those that last besides


@dataclass(frozen=True)
class Sight:
    """What is known of the boards at one moment. Each set has their ids."""

    troubles: list[Trouble]
    listed: set[str]
    away: set[str]
    situations: dict[str, Situation] = field(default_factory=dict)

    def hides(self, trouble: Trouble) -> bool:
        """True if that trouble would not be seen now, even if it lasts."""
        if trouble.board in self.away or trouble.board not in self.listed:
            return True
        key, now = (trouble.part, trouble.kind), self.situations.get(trouble.board, Situation())
        others = [(each.part, each.kind) for each in self.troubles if each.board == trouble.board]
        if endings.worse(key, others) or endings.lacks_power(key, now):
            return True
        unfed = (each for each in self.troubles if each.kind in relations.NO_FEED)
        return trouble.kind in relations.SEEN_BY_FEED and any(
            each.board == trouble.board and trouble.part in (each.part, "board") for each in unfed
        )


class Incidents:
    def __init__(self, stored: Iterable[Incident], now: float) -> None:
        self.open = list(stored)
        self._ended: dict[Key, Member] = {}
        for incident in self.open:
            incident.told_at = now
            for member in incident.members:
                member.seen_at = member.over_at = now
                if not member.trouble.is_note:
                    member.over_at += max(member.quiet_s, RESTART_S)

    def step(self, sight: Sight, now: float, *, is_urgent: bool = False) -> list[News]:
        """With `is_urgent`, a critical fault does not wait for those that come with it."""
        self._keep_hidden(sight, now)
        for trouble in sight.troubles:
            self._note(trouble, now)
        gather_s = 0 if is_urgent else GATHER_S
        news = [each for incident in self.open for each in self._judge(incident, now, gather_s)]
        self.open = [incident for incident in self.open if incident.members]
        self._ended = {k: each for k, each in self._ended.items() if now < each.over_at + RETURN_S}
        return news

    def _keep_hidden(self, sight: Sight, now: float) -> None:
        """What cannot be seen has not ended. A board that is no longer listed gets no all-clear."""
        for incident in self.open:
            for member in incident.lasting(now):
                if member.trouble.board not in sight.listed and now - member.seen_at >= UNLISTED_S:
                    incident.members.remove(member)
                elif sight.hides(member.trouble):
                    member.over_at = max(member.over_at, now + member.quiet_s)

    def _note(self, trouble: Trouble, now: float) -> None:
        earlier = self._ended.get(trouble.key)
        for incident in self.open:
            for member in incident.members:
                if member.trouble.key == trouble.key:
                    member.see(trouble, now)
                    return
        if trouble.is_note and earlier and now - earlier.seen_at < NOTE_S:
            return
        returns = min(earlier.returns + 1, len(QUIET_S) - 1) if earlier else 0
        member = Member(trouble=trouble, returns=returns * (not trouble.is_note), began_at=now)
        member.see(trouble, now)
        self._incident_for(trouble, now).members.append(member)

    def _incident_for(self, trouble: Trouble, now: float) -> Incident:
        for incident in self.open:
            recent = (each for each in incident.lasting(now) if now - each.seen_at < TOGETHER_S)
            if any(each.explains(trouble, now) for each in recent):
                return incident
        untold = next((each for each in self.open if not each.told), None)
        if untold is None:
            self.open.append(untold := Incident(members=[]))
        return untold

    def _judge(self, incident: Incident, now: float, gather_s: float) -> Iterator[News]:
        told = incident.told
        untold = [each for each in incident.members if each.has_news]
        # A critical fault and a note are news even if they have passed.
        fresh = [
            each
            for each in untold
            if each.seen_at == now or each.trouble.is_note or each.trouble.is_critical
        ]
        if any(self._is_news(each, incident, now, gather_s) for each in fresh):
            lasting = [each for each in told if each.seen_at == now and each not in fresh]
            incident.members = incident.members if told else fresh
            self._mark_told(incident, fresh, now)
            yield News("worse" if told else "began", fresh, lasting)
        elif told:
            yield from self._end(incident, now)
        else:
            incident.members = [each for each in untold if now < each.over_at or each in fresh]

    def _is_news(self, member: Member, incident: Incident, now: float, gather_s: float) -> bool:
        trouble, told = member.trouble, incident.told
        if now - member.began_at < (gather_s if trouble.is_critical else WARNING_S):
            return False
        if not told:
            return True
        if trouble.kind in relations.FAILED_PROTECTION:
            return all(each.trouble.kind != trouble.kind for each in told)
        if not trouble.is_critical:
            return False
        is_overdue = now - incident.told_at >= FOLLOW_UP_S and member.seen_at == now
        return is_overdue or not any(each.trouble.is_critical for each in told)

    def _mark_told(self, incident: Incident, members: list[Member], now: float) -> None:
        incident.told_at = now
        for member in members:
            member.is_told, member.is_cut_told = True, member.trouble.is_cut

    def _end(self, incident: Incident, now: float) -> Iterator[News]:
        """A fault that stands for good must not withhold the all-clear of the others."""
        self._retire(incident, [each for each in incident.members if each.trouble.is_note])
        lasting = incident.lasting(now)
        ended = [each for each in incident.members if each not in lasting]
        waits = [now - each.over_at for each in ended if each.is_told]
        if not lasting or max(waits, default=0) >= PARTLY_OVER_S:
            self._retire(incident, ended)
            self._mark_told(incident, lasting, now)
            if waits:
                yield News("partly-over" if lasting else "over", ended, lasting)

    def _retire(self, incident: Incident, members: list[Member]) -> None:
        self._ended |= {each.trouble.key: each for each in members}
        incident.members = [each for each in incident.members if each not in members]
