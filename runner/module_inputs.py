"""What a module's source shows that it reads: files of settings, and environment variables."""

import ast
import re
from collections.abc import Iterable, Iterator

_SETTINGS_ENDINGS = (
    *(".cfg", ".conf", ".csv", ".gin", ".ini", ".j2", ".jinja", ".jinja2", ".json", ".jsonl"),
    *(".md", ".prompt", ".toml", ".tsv", ".txt", ".xml", ".yaml", ".yml"),
)
_OUTPUT_FILE = re.compile(r"(?<![a-z])(log|out|output|cache|trace|result|metric)s?(?![a-z])")
_WRITING_CALL = re.compile(r"_?(write|save|dump|export|to_|touch|unlink|basicConfig)|.*Handler$")
_WRITING_MODE = re.compile(r"[wax][bt+]*|r[bt]?\+[bt]?")
_VARIABLE_READERS = re.compile(r"(^|\.)(environ|environ\.get|getenv)$")


def settings_paths(nodes: Iterable[ast.AST]) -> list[str]:
    """The paths of settings and prompts, less what the module writes, which is no input."""
    nodes = list(nodes)
    written = _written(nodes)
    paths = []
    for node in nodes:
        parts = _path_parts(node)
        path = "/".join(parts)
        is_input = path.endswith(_SETTINGS_ENDINGS) and not _OUTPUT_FILE.search(path.lower())
        if is_input and parts[-1] not in written:
            paths.append(path)
    return paths


def variables_read(nodes: Iterable[ast.AST]) -> set[str]:
    """The environment variables that are read by a literal name, and never set."""
    read = set()
    assigned = set()
    for node in nodes:
        if isinstance(node, ast.Subscript):
            reader, name = node.value, _text_of(node.slice)
        elif isinstance(node, ast.Call) and node.args:
            reader, name = node.func, _text_of(node.args[0])
        else:
            continue
        if name and _VARIABLE_READERS.search(ast.unparse(reader)):
            read.add(name)
            if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
                assigned.add(name)
    return read - assigned


def _text_of(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _path_parts(node: ast.AST) -> list[str]:
    """The literal parts of a text, of ``a / b``, or of ``os.path.join`` and ``Path``."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _path_parts(node.left) + _path_parts(node.right)
    if isinstance(node, ast.Call) and _name_of(node.func) in ("join", "joinpath", "Path"):
        return [part for argument in node.args for part in _path_parts(argument)]
    return [_text_of(node)] if _text_of(node) else []


def _name_of(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _words_in(node: ast.AST) -> set[str]:
    return {_text_of(part) or _name_of(part) for part in ast.walk(node)} - {"", "self"}


def _written(nodes: list[ast.AST]) -> set[str]:
    """The texts and names that may stand for a file which the module writes."""
    words = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            for target in _targets_of(node):
                words |= _words_in(target)

    # Follow each such name back to the values that were assigned to it.
    bindings = list(_bindings(nodes))
    for _ in range(3):  # As from a constant, through a parameter, to an attribute.
        for name, value in bindings:
            if name in words:
                words.update(_path_parts(value))
                if _name_of(value):  # It is another name, which the next round follows.
                    words.update(_words_in(value))
    return words


def _targets_of(call: ast.Call) -> list[ast.AST]:
    """The parts of a call that may name a file which it writes."""
    name = _name_of(call.func)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if name == "open":
        writes = any(_WRITING_MODE.fullmatch(_text_of(argument)) for argument in arguments)
        return [call.func, *arguments] if writes else []
    if name in ("write_text", "write_bytes", "write"):  # Their argument is the content.
        return [call.func]
    return [call.func, *arguments] if _WRITING_CALL.match(name) else []


def _bindings(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each name with a value that it is given, by assignment or as a parameter's default."""
    for node in nodes:
        if isinstance(node, ast.Assign):
            yield _name_of(node.targets[0]), node.value
        elif isinstance(node, ast.AnnAssign) and node.value:
            yield _name_of(node.target), node.value
        elif isinstance(node, ast.arguments):
            for parameter, default in zip(node.args[::-1], node.defaults[::-1], strict=False):
                yield parameter.arg, default
