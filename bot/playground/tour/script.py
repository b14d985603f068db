"""What the scripted model says. Every figure and outcome in it is read from a real tool's result."""

import re
from dataclasses import dataclass
from importlib import resources

from bot.playground.tour.source_answers import CHANNEL_QUESTION, HANDBOOK_QUESTION, cited_answer, look_up_for

FILE = "feedback.csv"
QUESTION = "count the feedback that mentions price, then sum up the mood in one sentence"
QUESTION_IN_CHINESE = "统计提到价格的反馈有多少条，然后用一句话总结整体情绪"
FOLLOW_UP = "email that to team@example.com"
ROUTINE = "every Monday at 9, remind us to read the feedback"
MY_TICKETS = "my tickets"
_REMINDER = "Remind us to read the feedback."

SQL = """\
SELECT comment ILIKE '%price%' AS mentions_price,
       count(*) AS comments, round(avg(rating), 1) AS rating
FROM feedback GROUP BY ALL ORDER BY ALL"""

NO_MODEL = """\
No model is connected, so I can only follow the guided tour. To ask anything you like, put one of these \
in `.env` and start the playground again.

**A hosted model**
```
OPENAI_API_KEY=sk-...
```
**A local model**, or any other OpenAI-compatible server (this address is Ollama's)
```
OPENAI_BASE_URL=http://localhost:11434/v1
TOWER_MODEL=name-of-a-model-that-calls-tools
```"""

_FOR_THE_MODEL = "\nDo not try it again. Report this."
_BEFORE_AN_ADDED_MESSAGE = "The asker has added this while the team was working."
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_WANTS_EMAIL = re.compile(r"\b(?:e-?mail|send) (?:that|this|it) to\b|发给|发送|发到", re.IGNORECASE)
_ROW = re.compile(r"\b(true|false)\W+(\d+)\W+(\d+(?:\.\d+)?)", re.IGNORECASE)


def guide() -> dict[str, str]:
    """What the page needs to lead someone through the tour."""
    return {
        "file": FILE,
        "data": (resources.files(__package__) / FILE).read_text(encoding="utf-8"),
        "question": QUESTION,
        "question_in_chinese": QUESTION_IN_CHINESE,
        "follow_up": FOLLOW_UP,
        "my_tickets": MY_TICKETS,
        "routine": ROUTINE,
        "handbook_question": HANDBOOK_QUESTION,
        "channel_question": CHANNEL_QUESTION,
    }


@dataclass(frozen=True)
class Asked:
    tools: set[str]
    """The tools on offer tell which agent is asking."""
    prompt: str
    results: list[str]
    added: tuple[str, ...] = ()
    """What the asker wrote during the run."""

    @classmethod
    def read(cls, tools: set[str], said: list[str], results: list[str]) -> "Asked":
        """An added message may come alone, or at the end of the prompt."""
        prompt, *added = "\n".join(said).split(_BEFORE_AN_ADDED_MESSAGE)
        return cls(tools, prompt, results, tuple(cls(tools, text, []).request for text in added))

    def quoted(self, opening: str) -> str:
        """The last quotation in the prompt whose opening tag matches."""
        found = re.findall(rf"^<{opening}[^\n]*>\n(.*?)\n</\w+>$", self.prompt, re.DOTALL | re.MULTILINE)
        return found[-1] if found else ""

    @property
    def request(self) -> str:
        return self.quoted("request")

    def wording(self, english: str, chinese: str) -> str:
        return chinese if re.search(r"[\u4e00-\u9fff]", self.request) else english


@dataclass(frozen=True)
class Use:
    tool: str
    arguments: dict[str, object]


class Slowly(str):
    """Text that takes a few seconds to write, so that it is streamed."""


def reply_to(asked: Asked) -> str | Use:
    if "data_agent" in asked.tools:
        reply = _supervise(asked)
        return reply if isinstance(reply, Use) else type(reply)(reply + _about_added(asked))
    if "read_channel" in asked.tools and (look_up := look_up_for(asked.request)):
        return cited_answer(asked.results[-1]) if asked.results else Use(*look_up)
    if "run_sql" in asked.tools:
        return asked.results[-1] if asked.results else Use("run_sql", {"sql": SQL})
    if "send_email" in asked.tools:
        return _email(asked) if _recipients(asked) else _mood(asked)
    for tool in asked.tools & {"connect_tickets", "tickets__mine"}:
        return _tickets(asked.results[-1]) if asked.results else Use(tool, {})
    return "The thread follows the guided tour."  # Only the summarizer has none of these tools.


def _supervise(asked: Asked) -> str | Use:
    if _letters(MY_TICKETS) in _letters(asked.request):
        task = "List the asker's own tickets."
        return asked.results[-1] if asked.results else Use("tickets_agent", {"task": task, "final": True})
    if asked.quoted('material kind="action waiting'):
        return "A request is still waiting, and only the buttons on its card can decide it."
    if recipients := _recipients(asked):
        task = f"Email the previous answer to {recipients}."
        return asked.results[-1] if asked.results else Use("doc_agent", {"task": task, "final": True})
    if _has_the_question(asked):
        return _answer(asked)
    if look_up_for(asked.request):
        return (
            asked.results[-1]
            if asked.results
            else Use("workspace_agent", {"task": asked.request, "final": True})
        )
    if _letters(ROUTINE) in _letters(asked.request):
        return _schedule(asked)
    if wanted := re.search(r"\brun routine (\d+)", asked.request, re.IGNORECASE):
        return asked.results[-1] if asked.results else Use("run_routine", {"id": int(wanted[1])})
    if asked.request == _REMINDER:
        return "This is your reminder to read last week's feedback."
    if _letters(asked.request).endswith(("thanks", "thankyou", "谢谢")):
        return asked.wording("You are welcome.", "不客气。")
    return NO_MODEL


def _about_added(asked: Asked) -> str:
    if not asked.added:
        return ""
    added = ", ".join(f"“{text}”" for text in asked.added)
    return asked.wording(
        f"\n\nI read what you added: {added}. A model would act on it, but this script cannot.",
        f"\n\n我看到了你补充的{added}。真正的模型会照办，但这个脚本只按导览进行。",
    )


def _schedule(asked: Asked) -> str | Use:
    if not asked.results:
        return Use("schedule_routine", {"request": _REMINDER, "cron": "0 9 * * MON"})
    if saved := re.search(r"Saved as (routine \d+)", asked.results[-1]):
        return f"That is {saved[1]}. To try it, say: run {saved[1]} now."
    return asked.results[-1].replace(_FOR_THE_MODEL, "")


def _tickets(result: str) -> str:
    if result.startswith("Error: "):
        return result.removeprefix("Error: ").removesuffix(" Do not try again. Report this.")
    return f"Your open tickets:\n{result}"


def _answer(asked: Asked) -> str | Use:
    if not asked.results:
        task = asked.wording("Count the feedback that mentions price.", "统计提到价格的反馈。")
        return Use("data_agent", {"task": task})
    rows = {kind.lower(): (int(count), rating) for kind, count, rating in _ROW.findall(asked.results[0])}
    if rows.keys() != {"true", "false"}:
        return f"The script needs the sample `{FILE}` in this thread. The query said:\n\n{asked.results[0]}"
    (about_price, their_rating), (others, other_rating) = rows["true"], rows["false"]
    if len(asked.results) == 1:
        task = asked.wording(
            f"Sum up the mood in one sentence. Ratings: {their_rating} on price, {other_rating} otherwise.",
            f"用一句话总结情绪。平均评分：提到价格的 {their_rating}，其余 {other_rating}。",
        )
        return Use("doc_agent", {"task": task})
    total, mood = about_price + others, asked.results[1]
    return Slowly(
        asked.wording(
            f"**{about_price} of {total}** comments mention price. {mood}",
            f"{total} 条反馈中有 **{about_price} 条**提到价格。{mood}",
        )
    )


def _mood(asked: Asked) -> str:
    on_price, otherwise = map(float, re.findall(r"\d+(?:\.\d+)?", asked.quoted("task")))
    happy, sore = otherwise >= 3.5, on_price < otherwise
    return asked.wording(
        f"Customers are {'happy' if happy else 'lukewarm'} on the whole ({otherwise} out of 5), "
        f"and price is {'the' if sore else 'no'} sore point ({on_price}).",
        f"客户总体{'满意' if happy else '不太满意'}（{otherwise} 分，满分 5 分），"
        f"价格{'是主要的' if sore else '并不是'}痛点（{on_price} 分）。",
    )


def _email(asked: Asked) -> str | Use:
    if asked.results:
        return _outcome(asked.results[-1])
    answer = asked.quoted(r'said[^\n]* kind="previous answer"')
    if not answer:
        return "There is no answer in this thread to email yet. Ask the tour's question first."
    subject = asked.wording("What customers say about price", "客户对价格的反馈")
    return Use("send_email", {"to": _recipients(asked), "subject": subject, "body": answer.replace("**", "")})


def _outcome(report: str) -> str:
    """The tool's own report, without the parts that are meant for a model."""
    report = report.replace(_FOR_THE_MODEL, "").replace("Not done", "Not sent", 1)
    return re.sub(r"edited the arguments first, to: .*", "edited it first.", report).replace("\n", " ")


def _has_the_question(asked: Asked) -> bool:
    return any(_letters(question) in _letters(asked.request) for question in (QUESTION, QUESTION_IN_CHINESE))


def _recipients(asked: Asked) -> str:
    """Nobody, if the follow-up came so soon that it is part of the question."""
    wanted = _WANTS_EMAIL.search(asked.request) and not _has_the_question(asked)
    return ", ".join(dict.fromkeys(_ADDRESS.findall(asked.request))) if wanted else ""


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()
