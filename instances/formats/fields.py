"""The kinds of value that files hold, and their validation with messages for people."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from instances.errors import InputError, suggestion
from instances.formats import limits


class Record(BaseModel):
    """A part of a file. An unknown field is an error, since it is most often a misspelling."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


def exact(number: float) -> int | Fraction:
    """The decimal that was written, not its binary approximation."""
    return int(number) if number == int(number) else Fraction(repr(number))


def plain(number: int | Fraction) -> int | float:
    """An exact number as JSON can hold it."""
    return int(number) if number.denominator == 1 else float(number)


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _few_decimals(value: float) -> float:
    if 10**limits.DECIMALS % exact(value).denominator:
        raise ValueError(f"should have at most {limits.DECIMALS} decimals")
    return value


AnyCase = BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)
_BooleanAsText = BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)
Numeric = BeforeValidator(_no_boolean)

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH), _BooleanAsText]
Amount = Annotated[int, Field(ge=0, le=limits.AMOUNT), Numeric]
Positive = Annotated[int, Field(ge=1, le=limits.AMOUNT), Numeric]
Ratio = Annotated[float, Field(gt=0, le=limits.RATIO), Numeric]
Worth = Annotated[float, Field(ge=0, le=limits.WORTH), Numeric, AfterValidator(_few_decimals)]
Time = Annotated[float, Field(ge=-limits.TIME, le=limits.TIME), Numeric]

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], document: Any) -> Model:
    """A parsed document as a model, or an InputError about its first fault."""
    try:
        return model.model_validate(document)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    # A misspelt field also shows up as a missing one; the misspelling is the cause.
    error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    more = f" (and {len(errors) - 1} more)" if len(errors) > 2 else ""
    raise InputError(_cause(model, error) + more, _path(error["loc"]))


def _path(location: Sequence[int | str]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in location)
    return "".join(step for step in steps if step != ".[key]").removeprefix(".") or "top level"


def _cause(model: type[BaseModel], error: ErrorDetails) -> str:
    match error["type"]:
        case "extra_forbidden":
            *parents, field = error["loc"]
            return "unknown field" + suggestion(str(field), _fields_at(model, parents))
        case "missing":
            return "this field is required"
        case "model_type" | "dataclass_type" | "dict_type":
            expected = "should be an object"
        case "tuple_type":
            expected = "should be a list"
        case "less_than_equal":
            expected = f"is past the limit of {int(error['ctx']['le']):,}"
        case "int_parsing" if re.fullmatch(r"[0-9. ]+[KMGT]i?B?", error["input"], re.IGNORECASE):
            expected = "should be a number with no unit (memory is in MiB, and disk in GiB)"
        case "too_long":
            return f"has more entries than the limit of {error['ctx']['max_length']:,}"
        case _:
            expected = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    given = error["input"]
    return expected if isinstance(given, dict | list) else f"{expected}; got {repr(given)[:60]}"


def _fields_at(model: type[BaseModel], location: Sequence[int | str]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_within(model.model_fields[step].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)


# Without quotes, 2024.1 is a number in JSON and YAML.
ReleaseName = Annotated[Text, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
