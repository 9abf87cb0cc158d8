"""A Griffe extension: show each model's fields, inherited ones too, as a table of parameters."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import griffe

sys.path.insert(0, str(Path(__file__).parents[2]))

from dq_hb.engine.model import Model


class ModelParameters(griffe.Extension):
    def on_class(self, *, cls, **_):
        if not (cls.docstring and cls.parent.is_module):
            return
        model = getattr(import_module(cls.module.path), cls.name, None)
        if not (inspect.isclass(model) and issubclass(model, Model)):
            return
        described = _descriptions(model)
        parameters = [
            griffe.DocstringParameter(
                name,
                description=described.get(name, ""),
                annotation=_type(field.annotation),
                value=_default(field),
            )
            for name, field in model.model_fields.items()
        ]
        sections = [
            section
            for section in cls.docstring.parsed
            if not isinstance(section, griffe.DocstringSectionAttributes)
        ]
        if parameters:
            sections.insert(1, griffe.DocstringSectionParameters(parameters))
        cls.docstring.parsed[:] = sections
        cls.set_member("__init__", _constructor(model))


def _constructor(model):
    parameters = [griffe.Parameter("self", kind=griffe.ParameterKind.positional_only)]
    for name, field in model.model_fields.items():
        kind = "positional or keyword" if field.kw_only is False else "keyword-only"
        parameters.append(
            griffe.Parameter(name, kind=griffe.ParameterKind(kind), default=_default(field))
        )
    return griffe.Function("__init__", parameters=griffe.Parameters(*parameters))


def _type(annotation):
    """A type as one would write it, without its validators."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin in (Union, UnionType, Literal):
        return " | ".join(map(_type, arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, arguments))}]"
    names = {NoneType: "None", ...: "..."}
    return names.get(annotation) or getattr(annotation, "__name__", repr(annotation))


def _descriptions(model):
    """What the nearest class that describes each field says of it."""
    described = {}
    for base in reversed(model.__mro__):
        for section in griffe.Docstring(base.__doc__ or "").parse("google", warnings=False):
            if isinstance(section, griffe.DocstringSectionAttributes):
                described |= {entry.name: entry.description for entry in section.value}
    return described


def _default(field):
    if field.is_required():
        return None
    if field.default_factory == Path.cwd:
        return "Path.cwd()"
    return repr(field.get_default(call_default_factory=True))
