"""The descriptions that `describe` makes, as aligned text."""

from collections.abc import Iterator, Sequence

from kazanpy.spirv.describe import Description


def format_description(description: Description) -> str:
    """The result of `describe`, as text."""
    lines = [f"{description['name']}: SPIR-V {description['version']}"]
    for title in ("capabilities", "extensions"):
        if description[title]:
            lines.append(f"  {title}: {', '.join(description[title])}")
    constants = [
        (f"id {each['id']}", each["type"], each["name"], f"= {each['value']}")
        for each in description["specialization_constants"]
    ]
    lines += _section("specialization constants", constants)
    for entry in description["entry_points"]:
        lines += ["", f"{entry['stage']} entry point `{entry['name']}`", *_format_entry(entry)]
    return "\n".join(lines)


def format_link(description: Description) -> str:
    """The result of `describe_link`, as text."""
    stages = [f"{each['module']} ({each['stage']})" for each in description["stages"]]
    lines = [f"linked: {' -> '.join(stages)}"]
    for each in description["connections"]:
        rows = [
            (_place(feed["input"]), _declared(feed["output"]), "->", _declared(feed["input"]))
            for feed in each["feeds"]
        ]
        rows += [(_place(slot), _declared(slot), "->", "(not read)") for slot in each["dropped"]]
        title = f"{each['producer']['stage']} to {each['consumer']['stage']}"
        lines += _section(title, rows or [("no locations",)])
    return "\n".join(lines)


def _format_entry(entry: Description) -> Iterator[str]:
    if modes := [mode for mode in entry["modes"] if not mode.startswith("LocalSize")]:
        spelled = (" ".join([mode, *map(str, entry["modes"][mode])]) for mode in modes)
        yield f"  modes: {', '.join(spelled)}"
    if entry["workgroup_size"]:
        yield f"  workgroup size: {' x '.join(map(str, entry['workgroup_size']))}"
    for title in ("inputs", "outputs"):
        rows = [
            (_place(slot), slot["type"], slot["name"], _qualifiers(slot))
            for slot in entry[title]["locations"]
        ]
        rows += [("built-in", type, name, "") for name, type in entry[title]["builtins"].items()]
        yield from _section(title, rows)
    for each in entry["resources"]:
        length = "" if each["count"] == 1 else f"[{each['count'] or ''}]"
        title = f"set {each['set']}, binding {each['binding']}: {each['kind'].replace('_', ' ')}"
        yield from _format_resource(f"{title}, {_declared(each)}{length}", each["block"])
    if push := entry["push_constants"]:
        title = f"push constants: {push['block']['name']} {push['name']}".rstrip()
        yield from _format_resource(title, push["block"])


def _format_resource(title: str, block: Description | None) -> list[str]:
    if block is None:
        return [f"  {title}"]
    rows = [
        (f"offset {each['offset']}", each["type"], each["name"], _strides(each))
        for each in block["members"]
    ]
    more = " and a runtime array" if any("[]" in row[1] for row in rows) else ""
    return _section(f"{title} ({block['size']} bytes{more})", rows or [("no members", "", "", "")])


def _declared(thing: Description) -> str:
    return f"{thing['type']} {thing['name']}".rstrip()


def _place(slot: Description) -> str:
    """Such as `location 1.zw`."""
    return f"location {slot['location']}.{'xyzw'[slot['component'] :][: slot['components']]}"


def _qualifiers(slot: Description) -> str:
    words = [flag for flag in ("patch", "centroid", "sample") if slot[flag]]
    if slot["interpolation"] != "perspective":
        words.append(slot["interpolation"].replace("_", ""))
    if slot["index"]:
        words.append(f"index {slot['index']}")
    return ", ".join(words)


def _strides(member: Description) -> str:
    words = [
        f"{kind} stride {member[f'{kind}_stride']}"
        for kind in ("array", "matrix")
        if member[f"{kind}_stride"] is not None
    ]
    return ", ".join(words + ["row-major"] * member["row_major"])


def _section(title: str, rows: Sequence[Sequence[str]]) -> list[str]:
    """A title over aligned columns; nothing if there are no rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [f"  {title}", *lines] if rows else []
