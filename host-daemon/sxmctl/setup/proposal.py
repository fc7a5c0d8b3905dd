"""Turns the findings and the user's answers into a board file and bindings for each board."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sxmctl.boardfile.compiled import compile_board, to_document
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.power import Power
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.config import Binding
from sxmctl.errors import ConflictError
from sxmctl.setup import zones
from sxmctl.setup.candidates import PROFILE, PROFILE_WITH_RELAY, RELAY_PIN, Candidates
from sxmctl.setup.fans import Fans, rewrite_fans
from sxmctl.setup.findings import Findings
from sxmctl.setup.interview import Interview
from sxmctl.setup.messages import FoundBoard, FoundFan, FoundGpu, Result
from sxmctl.setup.placement import Placement, anchored_parts, gpu_parts, place, wires_by_part
from sxmctl.setup.thermistors import offer_quiet, parts_by_pin, rewrite_thermistors
from sxmctl.state.snapshot import from_milli
from sxmctl.wording import listing


@dataclass
class Proposal:
    board: Candidates
    file: BoardFile
    fans: Fans
    placement: Placement
    evidence: Literal["clear", "weak", "untested"] = "untested"

    def bindings(self) -> list[Binding]:
        """Those of the user's config are not repeated. A feed may give no UUID that is usable."""
        found = []
        for part, gpu in self.placement.bound.items():
            if not gpu.configured:
                key = "uuid" if gpu.uuid else "pci"
                found.append(Binding.model_validate({key: gpu.subject.name, "part": part}))
        return found


def _unfit_vacant_parts(
    proposal: Proposal, spare_wires: int, findings: Findings, talk: Interview
) -> None:
    """Unfits the vacant parts, except those that may have a GPU which is not reporting now."""
    board, vacant = proposal.board, proposal.placement.vacant
    unseen = [part for part in vacant if (board.id, part) in findings.bound_earlier]
    unseen += [part for part in vacant if part not in unseen][: max(spare_wires - len(unseen), 0)]
    question = (
        f"No GPU reports for {listing(unseen or [''])}, though there are fans to spare or one was "
        "there before. Is a GPU there, perhaps in a virtual machine that is off?"
    )
    if unseen and not talk.confirm(f"unseen:{board.id}", question, True):
        unseen = []
    if unseen:
        talk.note(f"{listing(unseen)}: kept as fitted, at full speed until a GPU reports for each")
    if absent := [part for part in vacant if part not in unseen]:
        talk.note(f"{listing(absent)}: not fitted; run setup again if you add a GPU")
    for part in absent:
        proposal.file.parts[part].fitted = False


def _assign_fans(proposal: Proposal, findings: Findings, talk: Interview) -> None:
    board, file, on = proposal.board, proposal.file, proposal.fans.on
    wires = wires_by_part(board, proposal.placement, findings)
    others = {
        f for z in file.zones.keys() - zones.gpu_zones(file).keys() for f in file.zones[z].fans
    }
    free = [wire for wire, names in on.items() if not others.intersection(names)]
    spare = [wire for wire in free if not any(wire in own for own in (wires or {}).values())]
    count = len(spare) if wires is not None else len(free) - len(proposal.placement.bound)
    _unfit_vacant_parts(proposal, count, findings, talk)
    every = sorted(name for names in on.values() for name in names)
    by_part = {}
    for part in (part for part in gpu_parts(file) if file.parts[part].fitted):
        if wires is None:
            by_part[part] = every
        else:
            earlier = [fan for fan in zones.fans_of(board.file, part) if fan in every]
            found = [name for wire in wires.get(part, spare) for name in on[wire]]
            by_part[part] = found or earlier or every
    zones.assign(file, by_part, board.file)
    proposal.evidence = "weak" if wires is None else "clear"
    if wires is None:
        talk.note(
            "the evidence of which fan cools which GPU is weak, so every fan follows the hottest "
            "GPU; that is safe, and louder than it need be"
        )


def _ask_relay(board: Candidates, file: BoardFile, talk: Interview) -> None:
    question = f"Is a relay wired on {RELAY_PIN}, to cut the GPUs' supply?"
    if talk.confirm(f"relay:{board.id}", question, file.power is not None):
        file.power = file.power or Power.model_validate({"cut": RELAY_PIN})
    else:
        file.power = None
        talk.note("with no relay, nothing can cut the power of a GPU that overheats")
    if not board.stored:
        file.name = PROFILE_WITH_RELAY if file.power else PROFILE


def _propose(board: Candidates, findings: Findings, talk: Interview) -> Proposal:
    file = board.file.model_copy(deep=True)
    fans = rewrite_fans(board, file, findings, talk)
    proposal = Proposal(board, file, fans, place(board, file, findings))
    if board.has_loop:
        _unfit_vacant_parts(proposal, len(proposal.placement.vacant), findings, talk)
        talk.note("it is water-cooled, so its zones are kept, and no pump was slowed")
    else:
        _assign_fans(proposal, findings, talk)
    for fan in zones.adopt_strays(file):
        talk.note(f"{fan} cools no GPU in particular, so it follows the hottest")
    for gpu in proposal.placement.unbound:
        talk.note(f"{gpu.label} is left unbound, since its part cannot be told")
    if silent := [name for name in fans.silent if name not in fans.unproven]:
        talk.note(f"nothing turns on the tach of {listing(silent)}")
    rewrite_thermistors(board, file, findings.thermistors[board.id], talk)
    offer_quiet(board, file, talk)
    if board.may_have_relay:
        _ask_relay(board, file, talk)
    return proposal


def _doubts(proposals: list[Proposal], findings: Findings) -> list[str]:
    """Returns the signs that a fan is dead, rather than absent."""
    labels = {gpu.subject: gpu.label for gpu in findings.gpus}
    evidence = findings.evidence
    doubts = [
        f"{labels[gpu]} runs {excess:.0f} °C warmer than its power explains"
        for gpu, excess in evidence.starved.items()
    ]
    suspects = [gpu for gpu in evidence.suspects if gpu not in evidence.starved]
    doubts += [f"{labels[gpu]} may have lost a fan" for gpu in suspects]
    for each in proposals:
        # A shipped profile for a bought board lists fans that many users never had.
        is_exact = each.board.has_loop or anchored_parts(each.board)
        for name in each.fans.silent:
            is_known = is_exact or name in each.board.calibrated
            if (doubts or is_known) and name not in each.fans.unproven:
                doubts.append(f"{name} does not turn")
        doubts += [f"{name} seems to cool, but shows no speed" for name in each.fans.unproven]
    return doubts


def _describe(proposal: Proposal) -> FoundBoard:
    board, file = proposal.board, proposal.file
    gpus = []
    for part in (part for part in gpu_parts(file) if file.parts[part].fitted):
        gpu = proposal.placement.bound.get(part)
        gpus.append(
            FoundGpu(
                part=part,
                uuid=gpu.uuid if gpu else None,
                pci=gpu.pci if gpu else None,
                bound_by=None if not gpu else "config" if gpu.configured else "setup",
                fans=zones.fans_of(file, part),
            )
        )
    fans = []
    for name, fan in ((name, fan) for name, fan in file.fans.items() if fan.fitted):
        learned = {k: from_milli(v) for k, v in (proposal.fans.learned.get(name) or {}).items()}
        fans.append(
            FoundFan(
                name=name,
                pwm=file.pwm_output(name),
                tach=fan.tach,
                inverted=fan.inverted if fan.pwm else None,
                pump=bool(fan.pump),
                top_speed=learned.get("top"),
                stall_duty=learned.get("stall"),
                start_duty=learned.get("start"),
            )
        )
    return FoundBoard(
        id=board.id,
        name=board.board.name,
        evidence=proposal.evidence,
        gpus=gpus,
        fans=fans,
        thermistors={p: part for p, part in parts_by_pin(file).items() if file.parts[part].fitted},
        relay=bool(file.power and file.power.cut),
        board_file=to_document(file),
        changed=not board.stored or to_document(file) != to_document(board.stored),
    )


def _check(proposal: Proposal) -> str | None:
    """Holds the file to all that a user's must pass. Returns what is wrong."""
    try:
        proposal.file = load(compile_board(proposal.file))
        proposal.bindings()
    except BoardFileError as error:
        return f"no board file fits what was found: {error.problems[0].message}"
    except ValueError:
        return "a GPU's UUID is malformed, so it cannot be bound; see `sxmctl gpu list`"
    return None


def propose(findings: Findings, answers: Mapping[str, str]) -> tuple[list[Proposal], Result]:
    """A question with no answer gets its safe one. Raises SxmError for an answer that fits none."""
    talk, proposals = Interview(answers), []
    try:
        for board in findings.boards:
            talk.prefix = f"{board.board.name}: " * (len(findings.boards) > 1)
            proposals.append(_propose(board, findings, talk))
    except ConflictError as error:
        return [], Result(questions=[], boards=[], notes=[], obstacle=str(error))
    talk.prefix, obstacles = "", [problem for each in proposals if (problem := _check(each))]
    if doubts := "; ".join(_doubts(proposals, findings)):
        question = (
            f"A fan may be dead: {doubts}. Look at the fans now. "
            "Does every fan that is there turn, and does each GPU get air from one?"
        )
        if not talk.confirm("cooled", question, False):
            obstacles.insert(0, f"a fan may be dead: {doubts}; fix it, and run setup again")
        talk.questions.insert(0, talk.questions.pop())  # since a no makes the others pointless
    talk.require_no_stray_answer()
    return proposals, Result(
        questions=talk.questions,
        boards=[_describe(each) for each in proposals],
        notes=talk.notes,
        obstacle=next(iter(obstacles), None),
    )
