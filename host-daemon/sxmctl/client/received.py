"""Models that keep the JSON they were read from, so that `--json` prints what the daemon sent."""

import functools
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, create_model

from sxmctl.errors import SxmError

Model = TypeVar("Model", bound=BaseModel)
Json = dict[str, Any]


class _Received(BaseModel):
    model_config = ConfigDict(extra="ignore")  # a newer daemon may send more

    _json: Json = PrivateAttr()


@functools.cache
def _receiving(model: type[BaseModel]) -> type[_Received]:
    return cast(type[_Received], create_model(model.__name__, __base__=(model, _Received)))


def parse(model: type[Model], answer: Any) -> Model:
    try:
        parsed = _receiving(model).model_validate(answer)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, (model.__name__, *first["loc"])))
        raise SxmError(
            f"the daemon is of another version than this command ({where}: {first['msg']}); "
            "restart it, or for the service run `sxmctl service install` again"
        ) from None
    parsed._json = answer
    return cast(Model, parsed)


def parse_list(model: type[Model], answer: Any) -> list[Model]:
    if not isinstance(answer, list):
        raise SxmError("the answer is no list, so that is not an sxmctl daemon; check --url")
    return [parse(model, each) for each in answer]


def json_of(received: BaseModel) -> Json:
    """Returns the JSON that `parse` was given, with the keys that the model does not know."""
    if not isinstance(received, _Received):
        raise TypeError(f"this {type(received).__name__} is not an answer of the daemon")
    return received._json
