"""Checks a typed fan curve, so that the dashboard and the command line share one parser."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sxmctl.api.boards import ShownBoard
from sxmctl.api.context import PREFIX, errors
from sxmctl.curves import low_curve_warning, parse_curve
from sxmctl.errors import BadInputError

router = APIRouter(prefix=PREFIX)


class CurveCheck(BaseModel):
    points: list[list[float]] | None = Field(None, description="Null if the text is no valid curve")
    problem: str | None = Field(None, description="Why it is none")
    warnings: dict[str, str] = Field({}, description="By zone, where it would give too little air")


@router.get("/boards/{id}/curve-check", responses=errors(404, 422))
async def check_curve(
    board: ShownBoard,
    text: Annotated[str, Query(max_length=1000, description="As in `sxmctl fan curve`")],
) -> CurveCheck:
    """Reads a curve such as `40:25 70:60`, and changes nothing."""
    try:
        points = parse_curve(text)
    except BadInputError as error:
        return CurveCheck(problem=str(error))
    warnings = {
        name: warning
        for name, zone in board.view().zones.items()
        if (warning := low_curve_warning(points, zone.follows_coolant))
    }
    return CurveCheck(points=points, warnings=warnings)
