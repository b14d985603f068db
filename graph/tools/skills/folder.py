"""Read a folder of skills in the Agent Skills format."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from graph.errors import SetupError, ToolError
from graph.tools.files.decoding import decode
from graph.tools.files.folders import FolderFile, list_folder

MAX_BODY_CHARS = 50_000
_MAX_DESCRIPTION_CHARS = 1_024
_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path


def read_skills(root: Path) -> tuple[dict[str, Skill], list[str]]:
    """The valid skills by name, and what is wrong with each of the others."""
    try:
        files = list_folder(root)
    except OSError as error:
        raise SetupError(
            f"skills.path: cannot read the folder {root} ({error.strerror}). "
            "A relative path starts at the folder of the config file."
        ) from error
    skills, problems = dict[str, Skill](), [file.problem for file in files if file.problem]
    for file in files:
        if Path(file.name).name.lower() == "skill.md" and not file.problem:
            try:
                skill = _read_skill(file, (root / file.name).parent)
                if skills.setdefault(skill.name, skill) is not skill:
                    raise ToolError(f"another skill is named {skill.name} too. Rename one.")
            except ToolError as error:
                problems.append(f"{file.name}: {error}")
            except OSError as error:
                problems.append(f"{file.name} cannot be opened: {error.strerror}.")
    return skills, problems


def _read_skill(file: FolderFile, folder: Path) -> Skill:
    decoded = decode(file.path.read_bytes())
    if decoded.is_binary:
        raise ToolError("this is not plain text. Save it as UTF-8.")
    if not (parts := _FRONT_MATTER.match(decoded.text.replace("\r\n", "\n").replace("\r", "\n"))):
        raise ToolError("begin with a name and a description between two lines of ---.")
    name, description = _fields(parts[1])
    if not _NAME.fullmatch(name):
        raise ToolError("give it a name of up to 64 lower-case letters, digits and single hyphens.")
    if name != folder.name:
        raise ToolError(f"its name is {name}, and its folder's is {folder.name}. Make them the same.")
    if not 0 < len(description) <= _MAX_DESCRIPTION_CHARS:
        raise ToolError(f"give it a description of up to {_MAX_DESCRIPTION_CHARS:,} characters.")
    if len(body := parts[2].strip()) > MAX_BODY_CHARS:
        raise ToolError(f"it is over {MAX_BODY_CHARS:,} characters. Move details to other files beside it.")
    return Skill(name, description, body, folder)


def _fields(front_matter: str) -> tuple[str, str]:
    """Every other field is ignored, above all `allowed-tools`: a skill never lifts a gate."""
    try:
        # This loader makes only text, lists and tables, so `name: 2024` is no number.
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ToolError(
            f"its front matter is not valid YAML{f' at line {mark.line + 2}' if mark else ''}. "
            "Put a value that holds a colon in quotes, and indent with spaces."
        ) from None
    values = [fields.get(key) if isinstance(fields, dict) else None for key in ("name", "description")]
    name, description = (" ".join(value.split()) if isinstance(value, str) else "" for value in values)
    return name, description
