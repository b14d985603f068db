"""`load_skill`: every agent knows the skills' names and descriptions, and loads the rest when it fits."""

import asyncio
import logging

from graph.config.hints import suggest
from graph.config.schema import Config
from graph.errors import ToolError
from graph.prompts import prompt
from graph.text import shorten
from graph.text.framing import clean
from graph.tools.documents import load_document
from graph.tools.files.decoding import decode
from graph.tools.files.folders import FolderFile, list_folder
from graph.tools.files.types import file_type
from graph.tools.skills.folder import Skill, read_skills
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

logger = logging.getLogger(__name__)

LOAD_SKILL = "load_skill"
_MAX_FILE_MB = 20
_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "file": {"type": "string", "description": "One of the skill's files, in place of its instructions."},
        "page": {"type": "integer", "minimum": 1, "description": "Where to start in a long PDF or the like."},
    },
    "required": ["name"],
    "additionalProperties": False,
}


class Skills:
    def __init__(self, config: Config) -> None:
        self._skills, problems = read_skills(config.skills.path) if config.skills else ({}, [])
        for problem in problems:
            logger.warning("Left out of the skills: %s", problem)
        lines = [f"- {skill.name}: {skill.description}" for skill in self._skills.values()]
        self.catalogue = clean("\n".join([prompt("skills"), *lines]))
        """For the system prompt of an agent that has the tool."""
        description = "Load a skill's instructions, or one of its files."
        self.tools = [Tool(LOAD_SKILL, description, _SCHEMA, self._load, evidence="name")] if lines else []

    async def _load(self, arguments: Arguments, context: ToolContext) -> str:
        if not (skill := self._skills.get(arguments["name"])):
            raise ToolError(f"There is no such skill. {suggest(arguments['name'], self._skills)}")
        # A file is chosen from the listing, never opened by the model's path, which could lead anywhere.
        files = await asyncio.to_thread(_files, skill)
        wanted = (arguments.get("file") or "SKILL.md").removeprefix("./")
        if wanted == "SKILL.md":
            text = skill.body + (f"\n\nIts files: {shorten(', '.join(files), 4000)}" if files else "")
        elif wanted in files:
            text = await _text(files[wanted], int(arguments.get("page") or 1))
        else:
            raise ToolError(f"The skill {skill.name} has no such file. {suggest(wanted, files)}")
        await context.note_links(text)
        return text


def _files(skill: Skill) -> dict[str, FolderFile]:
    listed = list_folder(skill.folder)
    return {file.name: file for file in listed if not file.problem and file.name.lower() != "skill.md"}


async def _text(file: FolderFile, page: int) -> str:
    """A script or a template comes exactly as it is written."""
    if (await asyncio.to_thread(file.path.stat)).st_size > _MAX_FILE_MB * 10**6:
        raise ToolError(f"{file.name} is over the limit of {_MAX_FILE_MB} MB.")
    content = await asyncio.to_thread(file.path.read_bytes)
    if not file_type(content) and not (decoded := await asyncio.to_thread(decode, content)).is_binary:
        return decoded.text
    return (await load_document(file.path, file.name)).read_from(page)
