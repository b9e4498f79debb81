"""`kazanpy inspect`."""

import json
from argparse import Namespace

from kazanpy.compilers.stored import load_spirv
from kazanpy.errors import KazanError, LinkError
from kazanpy.spirv.describe import describe, describe_link
from kazanpy.spirv.describe_text import format_description, format_link
from kazanpy.spirv.link import link
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.stage_kinds import PIPELINE_ORDER
from kazanpy.terminal import complain, say


def run(options: Namespace) -> bool:
    modules, stages, linked = [], [], None
    errors: list[KazanError] = []
    for path in options.shaders:
        try:
            module = read_module(load_spirv(path), str(path))
            modules.append(describe(module))
            entries = [entry for entry in module.entry_points if entry.model in PIPELINE_ORDER]
            stages += [Stage(module, entry.name, entry.model) for entry in entries]
        except KazanError as error:
            errors.append(error)
    if len(stages) > 1 and not errors:
        try:
            linked = describe_link(link(stages))
        except LinkError as error:
            if len(modules) > 1:  # The entry points of one library need not form a pipeline.
                errors.append(error)
    if options.json:
        report = {"modules": modules, "link": linked, "errors": list(map(str, errors))}
        say(json.dumps(report, indent=2))
    elif modules:
        links = [format_link(linked)] if linked else []
        say("\n\n".join([*map(format_description, modules), *links]))
    for failure in errors:
        complain(failure)
    return not errors
