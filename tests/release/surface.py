"""Every public name, one to a line. A later release may only add to them."""

import argparse
import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import tieline
import tieline_proto
from tieline.cli import parser
from tieline.cli.commands import COMMANDS
from tieline.client import SendOptions
from tieline.doors.mcp.tools import TOOLS
from tieline.settings import Settings


def names():
    return {
        *_commands(),
        *_python(),
        *_tools(),
        *_protos(),
        *(f"setting {f.name}" for f in dataclasses.fields(Settings)),
    }


def _commands():
    for name in COMMANDS:
        parser.fill(built := argparse.ArgumentParser(add_help=False), name)
        for action in built._actions:
            yield from (
                f"command {name} {word}" for word in (*action.option_strings, *(action.choices or ()))
            )


def _python():
    yield from (f"python {name}" for name in tieline.__all__)
    yield from (f"python Client.send {name}" for name in SendOptions.__annotations__)
    for name, method in vars(tieline.Client).items():
        if name == "__init__" or not name.startswith("_"):
            for place, each in enumerate(inspect.signature(method).parameters.values()):
                if each.kind is not each.VAR_KEYWORD:
                    yield f"python Client.{name} {each.name}" + f" at {place}" * (
                        each.kind is not each.KEYWORD_ONLY
                    )


def _tools():
    for name, tool in TOOLS.items():
        yield f"tool {name}"
        yield from (f"tool {name} {argument}" for argument in tool.arguments)


def _protos():
    for stub in Path(tieline_proto.__file__).parent.glob("*_pb2.py"):
        file = import_module(f"tieline_proto.{stub.stem}").DESCRIPTOR
        for service in file.services_by_name.values():
            for method in service.methods:
                yield f"rpc {method.full_name} {method.input_type.name} {method.output_type.name}"
        for enum in file.enum_types_by_name.values():
            yield from (f"enum {enum.full_name}.{value.name} = {value.number}" for value in enum.values)
        for message in file.message_types_by_name.values():
            for field in message.fields:
                yield (
                    f"field {field.full_name} = {field.number} type {field.type}"
                    + " repeated" * field.is_repeated
                )
