"""The base of everything that users write down: frozen, strict, and plain about mistakes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from dq_hb.errors import DefinitionError, shortened, suggest, without_secrets

T = TypeVar("T")
Held = TypeVar("Held")
Given = TypeVar("Given")

if TYPE_CHECKING:

    class Converted(Generic[Held, Given]):
        """A field that holds one type and may be given another, which its validator converts.

        Type checkers take a constructor's parameter from a descriptor's `__set__`.
        """

        def __get__(self, instance: object, owner: object) -> Held: ...
        def __set__(self, instance: object, value: Given) -> None: ...

else:

    class Converted:
        """At run time, `Converted[Held, Given]` is just `Held`."""

        def __class_getitem__(cls, types: tuple[Any, Any]) -> Any:
            return types[0]


def as_sequence(value: Any) -> Any:
    """A list or tuple as it is, nothing for None, and any other value as the only item."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


# One item may be written without its brackets. `Several` is for a field, and `Items` for its parts.
Items = Annotated[tuple[T, ...], BeforeValidator(as_sequence)]
Several: TypeAlias = Converted[Items[T], T | Sequence[T] | None]


def default(value: object) -> Any:
    """The default of a `Converted` field, which type checkers would compare with the descriptor."""
    return value


# The default of a `Several` field.
EMPTY: Any = ()


def require_known_fields(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise DefinitionError(f"unknown field {name!r}. {suggest(str(name), known)}")


class Model(BaseModel):
    """A frozen value that refuses unknown fields, and says plainly what is wrong with any other.

    Fields may be given in order or by name. Type checkers accept them in order only where a field
    has `Field(kw_only=False)`.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    def __init__(self, /, *args: Any, **fields: Any) -> None:
        names = list(type(self).model_fields)
        if len(args) > len(names):
            raise TypeError(f"{type(self).__name__} takes at most {len(names)} arguments")
        try:
            super().__init__(**dict(zip(names, args, strict=False)), **fields)
        except ValidationError as error:
            raise DefinitionError(_explain(error.errors()[0])) from None

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, fields: Any) -> Any:
        if isinstance(fields, Mapping):
            require_known_fields(fields, cls.model_fields)
        return fields

    @model_validator(mode="wrap")
    @classmethod
    def _named_fields(cls, fields: Any, validate: Callable[[Any], Self]) -> Self:
        # Pydantic passes a nested mapping to `__init__`, where a number could not be a keyword.
        if isinstance(fields, dict):
            fields = {str(name): value for name, value in fields.items()}
        return validate(fields)

    def settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as plain JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, validated like a new one."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**given | changes)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return without_secrets(f"{type(self).__name__}({fields})")

    __str__ = __repr__


def _explain(error: ErrorDetails) -> str:
    # Pydantic's path also names the branch of a union, which means nothing to a reader.
    field = ".".join(str(part) for part in error["loc"] if not set(str(part)) & set("[-"))
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "is required"
    else:
        problem = f"{error['msg'][0].lower()}{error['msg'][1:]}, not {shortened(error['input'])}"
    return f"{field}: {problem}" if field else problem
