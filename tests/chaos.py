"""A seeded chaos run: `python -m tests.chaos`. It exits with 1 unless all its counts are 0.

Sample people talk to several real `threadtower serve` processes while faults strike at random.
The seed fixes the script of messages and faults; how they interleave is up to the machine.
"""

import argparse
import asyncio
import itertools
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from bot.database.embedded import embedded_postgres
from bot.playground.slack import Unacknowledged
from tests.support import model
from tests.support.routines import add_routine, roots
from tests.support.waiting import eventually
from tests.support.world import kind_of, open_world, text_of

CONFIG = '[model]\ntimeout = "4s"\n[limits]\ntakeover_after = "3s"\n'
FREEZE_SECONDS = 5
LARGE_FILE_BYTES = 20 * 2**20
TOKEN = re.compile(r"\bm\d+\b")
# Between the first words of an answer and its last, so that it is streamed.
WRITING_SECONDS = 2.4
WHOLE_ANSWER = re.compile(r"Answering( m\d+)+ in full\.")
MODEL_FAULTS = [
    model.failing_midway("Never mind ", 1.5, "this "),
    model.status(429),
    model.status(500),
    model.cut(),
    model.hang(),
    model.empty(),
    model.malformed("data_agent"),
    model.use("no_such_tool"),
    model.context_too_long(),
]


class Chaos:
    def __init__(self, world, seed, *, pace):
        self.world, self.slack = world, world.slack
        self.seed, self.pace = seed, pace
        self.people = [world.slack.add_user(f"Sample Person {number}") for number in range(12)]
        self.channels = [world.slack.add_channel(f"channel-{number}") for number in range(6)]
        self.replicas, self.roots = [], []
        self.asked = {}
        """By token, the thread and the person."""
        self.routine_tokens = []
        self.wanted, self.approved = set(), set()
        self.model_faults, self.faults = [], Counter()
        self.extra_tokens = (f"m{number}" for number in itertools.count(1_000_000))
        self.is_losing_events, self.is_talking = False, True
        world.model.script, world.model.record = self.script, False
        world.slack.events.retry_delays = (0, 6, 30)  # Slack's schedule, ten times as fast
        world.slack.share_delay = 0.3

    # The model: it answers with the tokens of the messages that it was asked about.

    async def script(self, call):
        if self.model_faults:
            return self.model_faults.pop()
        await asyncio.sleep(0.1)
        # A message that steers the run comes as a further request.
        asked = " ".join(
            re.findall(r"^<request[^\n]*\n(.*?)\n</request>", call.text, re.DOTALL | re.MULTILINE)
        )
        tokens = TOKEN.findall(asked)
        mails = re.findall(r"email (m\d+)", asked)
        if call.agent == "main" and "Fine." not in "".join(call.results):
            if mails or int(tokens[0][1:]) % 2:
                return model.delegate("doc_agent" if mails else "data_agent")
        elif call.agent == "doc_agent" and "send_email" not in call.used:
            return model.together(
                *(model.use("send_email", to="a@example.com", subject=m, body="Hi") for m in mails)
            )
        elif call.agent == "data_agent" and "run_sql" not in call.used:
            return model.use("run_sql", sql="SELECT 6 * 7")
        if call.agent != "main":
            return "Fine."
        pause = WRITING_SECONDS / 2 if int(tokens[0][1:]) % 3 == 0 else 0
        return model.slowly("Answering ", pause, " ".join(tokens) + " ", pause, "in full.")

    # The people

    async def talk(self, messages, approvals):
        dice = random.Random(self.seed)
        with_mail = set(dice.sample(range(messages), approvals))
        async with asyncio.TaskGroup() as sending:
            for number in range(messages):
                token, person = f"m{number}", dice.choice(self.people)
                is_reply, which, noise, is_wanted = (dice.random() for _ in range(4))
                text = f"{'email' if number in with_mail else 'about'} {token}" + " \x00\ud800" * (
                    noise < 0.05
                )
                if number in with_mail and is_wanted < 0.8:
                    self.wanted.add(token)
                root = self.roots[int(which * len(self.roots))] if self.roots and is_reply < 0.6 else None
                channel = root.channel if root else self.channels[int(which * len(self.channels))]
                sending.create_task(self.send(token, text, person, channel, root))
                await asyncio.sleep(self.pace)

    async def send(self, token, text, person, channel, root=None, files=None):
        # In an unknown thread, a later mention would turn the lost one into context.
        is_lost = self.is_losing_events and root is not None and bool(root.reactions)
        message = await self.world.ask(
            text, by=person, channel=channel, thread=root, files=files, deliver=False
        )
        self.asked[token] = (root or message, person)
        if root is None:
            self.roots.append(message)
        if not is_lost:
            self.slack.publish(message.events)

    async def plan_routines(self, count, seconds):
        """Each has one due time, since several that pass during an outage rightly become one run."""
        now = datetime.now(UTC)
        for number, token in zip(range(count), self.extra_tokens, strict=False):
            due = now + timedelta(seconds=1 + seconds * number / count)
            channel = self.channels[number % len(self.channels)]
            self.routine_tokens.append(token)
            await add_routine(self.world, f"about {token}", due.isoformat(), channel=channel, after=now)

    def routine_threads(self):
        return [root for channel in self.channels for root in roots(self.world, channel)]

    async def keep_clicking(self):
        while True:
            live = [post for post in self.posts() if {"Approve", "Retry"} & {*post.buttons}]
            await asyncio.gather(*(self.respond_to(post.snapshot()) for post in live))
            await asyncio.sleep(1)

    async def respond_to(self, post):
        admin = self.world.admin
        if "Retry" in post.buttons:
            await self.slack.click(admin, post, "Retry")
            return
        if "Outcome unknown" in post.shown and time.time() - float(post.ts) < FREEZE_SECONDS + 1:
            return  # a careful person gives the first attempt a moment to turn up
        token = TOKEN.search(post.shown)[0]
        await self.slack.click(self.world.bystander, post, "Approve")
        # Told that the outcome is unknown, or asked anew after a Retry, a careful person looks first.
        if token in self.wanted and not self.emails()[token]:
            self.approved.add(token)
            await asyncio.gather(
                *(self.slack.click(who, post, "Approve") for who in (admin, self.asked[token][1]))
            )
        else:
            rejecter = self.slack.add_user("Sample Rejecter", admin=True)  # a person has one modal at a time
            await self.slack.click(rejecter, post, "Reject")
            with suppress(LookupError, Unacknowledged):
                await self.slack.submit(rejecter)

    # The faults

    async def strike(self, *, every):
        dice = random.Random(self.seed + 1)
        kinds = [
            *(self.kill, self.freeze, self.roll, self.crash_postgres, self.drop_connections),
            *(self.upset_slack, self.upset_model, self.silence_sockets, self.lose_events),
            *(self.fail_with_http_200, self.spoil_posts, self.share_large_files, self.noisy_neighbour),
            self.upset_streams,
        ]
        while self.is_talking or len(self.faults) < len(kinds):
            for fault in dice.sample(kinds, len(kinds)):
                await asyncio.sleep(every * dice.uniform(0.5, 1.5))
                await fault(dice.randrange(len(self.replicas)))
                self.faults[fault.__name__] += 1
                if not self.is_talking and len(self.faults) == len(kinds):
                    return

    async def keep_mail_slow(self):
        """So that faults also strike in the middle of actions."""
        while True:
            confirm = self.world.mail.hold()
            try:
                await asyncio.sleep(4)
            finally:
                confirm.set()
            await asyncio.sleep(0.1)

    async def kill(self, replica):
        await self.replicas[replica].kill()
        self.replicas[replica] = await self.world.spawn(CONFIG)

    async def roll(self, replica):
        assert await self.replicas[replica].terminate() == 0, self.replicas[replica].log
        self.replicas[replica] = await self.world.spawn(CONFIG)

    async def freeze(self, replica):
        self.replicas[replica].signal(signal.SIGSTOP)
        await asyncio.sleep(FREEZE_SECONDS)
        self.replicas[replica].signal(signal.SIGCONT)

    async def crash_postgres(self, _):
        postmaster = (self.world.folder / "db/postgres/cluster/postmaster.pid").read_text().split()[0]
        os.kill(int(postmaster), signal.SIGQUIT)

        async def is_back():
            with suppress(psycopg.OperationalError):
                return await self.world.query("SELECT 1")

        await asyncio.sleep(0.5)
        await eventually(is_back, timeout=60)

    async def drop_connections(self, _):
        await self.world.query(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )

    async def upset_slack(self, _):
        self.slack.fail("chat.postMessage", drop_after_accepting=True, times=4)
        self.slack.fail("chat.postMessage", status=429, times=2)
        self.slack.fail("*", status=503, times=10)

    async def upset_streams(self, _):
        for method in ("chat.startStream", "chat.appendStream", "chat.stopStream"):
            self.slack.fail(method, drop_after_accepting=True, times=2)
            self.slack.fail(method, status=429)
        for post in self.posts():
            self.slack.end_stream(post, "errored")  # as Slack does after five minutes

    async def fail_with_http_200(self, _):
        for error in ("rate_limited", "org_login_required", "fatal_error", "never_seen_before"):
            self.slack.fail("chat.postMessage", error=error)
        self.slack.fail("chat.update", error="update_failed", times=2)

    async def spoil_posts(self, _):
        """One answer always fails as blocks, and another always fails as a message of any kind."""
        for spoils_text in (False, True):
            token = next(self.extra_tokens)

            def is_spoilt(post, token=token, spoils_text=spoils_text):
                return token in post["text"] and (spoils_text or post["blocks"])

            for method in ("chat.postMessage", "chat.update"):
                self.slack.fail(method, error="internal_error", matching=is_spoilt, times=None)
            await self.send(token, f"about {token}", self.people[0], self.channels[0])

    async def share_large_files(self, _):
        files = {"large.bin": random.Random(self.seed).randbytes(LARGE_FILE_BYTES)}
        for person, token in zip(self.people[:3], self.extra_tokens, strict=False):
            await self.send(token, f"about {token}", person, self.channels[1], files=files)

    async def noisy_neighbour(self, _):
        for token in itertools.islice(self.extra_tokens, 16):
            await self.send(token, f"about {token}", self.people[-1], self.channels[2])

    async def upset_model(self, _):
        self.model_faults += MODEL_FAULTS

    async def silence_sockets(self, _):
        self.slack.events.silence_sockets()
        await eventually(lambda: self.slack.live_sockets, timeout=60)

    async def lose_events(self, _):
        self.is_losing_events = True
        await asyncio.sleep(2)
        self.is_losing_events = False
        await self.slack.events.refresh_sockets(grace=1)

    # The tally

    def posts(self):
        return [post for root in (*self.roots, *self.routine_threads()) for post in root.replies]

    def is_garbled(self, post):
        """Whether a stream, or an answer, holds less or more than one whole answer."""
        if kind_of(post) != "answer":
            return post.streaming_state is not None
        return not (WHOLE_ANSWER.fullmatch(text_of(post)) or "Stopped early" in text_of(post))

    def emails(self):
        return Counter(email["Subject"] for email in self.world.mail.messages)

    def answers(self):
        """How often each message was answered, in its own thread."""
        answered, unanswered = Counter(), defaultdict(list)
        for root in self.roots:
            as_files = [f.data.decode() for post in root.replies for f in post.files if f.name == "answer.md"]
            tokens = TOKEN.findall(" ".join([*self.world.answers(root), *as_files]))
            answered.update(token for token in tokens if self.asked[token][0] is root)
        for token, (root, _) in self.asked.items():
            if not answered[token]:
                unanswered[root].append(token)
        # An answer that model faults cut short names no token. It stands for one message, and no more.
        for root in self.roots:
            for _ in self.cut_short(root):
                answered[unanswered[root].pop(0) if unanswered[root] else TOKEN.search(root.text)[0]] += 1
        return answered

    def cut_short(self, root):
        return [
            text for text in self.world.answers(root) if "Stopped early" in text and not TOKEN.search(text)
        ]

    def routine_runs(self):
        """For each routine, the number of answers in each thread that it began."""
        runs = defaultdict(list)
        for root in self.routine_threads():
            runs[TOKEN.search(root.text)[0]].append(len(self.world.answers(root)))
        return runs

    def missed_routines(self):
        runs = self.routine_runs()
        return sum(not any(runs[token]) for token in self.routine_tokens)

    def counts(self):
        answers, emails = self.answers(), self.emails()
        return {
            "lost messages": sum(not answers[token] for token in self.asked),
            "repeated answers": sum(count - 1 for count in answers.values()),
            "repeated actions": sum(count - 1 for count in emails.values()),
            "unapproved actions": sum(token not in self.approved for token in emails),
            "partial or doubled text": sum(map(self.is_garbled, self.posts())),
            "streams left open": sum(post.is_streaming for post in self.posts()),
            "missed routines": self.missed_routines(),
            "repeated routines": sum(len(run) > 1 or sum(run) > 1 for run in self.routine_runs().values()),
        }

    async def run(self, *, replicas, messages, approvals, fault_gap, patience):
        self.replicas = list(await asyncio.gather(*(self.world.spawn(CONFIG) for _ in range(replicas))))
        await self.plan_routines(messages // 8, messages * self.pace + 20)
        async with asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(self.keep_clicking()), tasks.create_task(self.keep_mail_slow())]
            striking = tasks.create_task(self.strike(every=fault_gap))
            await self.talk(messages, approvals)
            self.is_talking = False
            await striking
            with suppress(AssertionError):  # whatever is still missing is counted as lost
                await eventually(lambda: len(self.answers()) == len(self.asked), timeout=patience, every=0.5)
                await eventually(lambda: not self.missed_routines(), timeout=patience, every=0.5)
                await self.world.query("UPDATE outbox SET due_at = now() WHERE due_at > now()")
                await self.world.settled(timeout=patience, with_duplicate_checks=True)
            for chore in chores:
                chore.cancel()
        return self.counts()

    def summary(self):
        posts = self.posts()
        cards = [post for post in posts if kind_of(post) == "approval"]
        return {
            "messages": len(self.asked),
            "routines": len(self.routine_tokens),
            "cards": len(cards),
            "emails sent": sum(self.emails().values()),
            "emails wanted": len(self.wanted),
            "outcomes unknown": sum("Outcome unknown." in card.shown.splitlines()[-1] for card in cards),
            "answers cut short": sum(len(self.cut_short(root)) for root in self.roots),
            "failed runs retried": sum("(Retried.)" in post.shown for post in posts),
            "answers streamed": sum(post.streaming_state is not None for post in posts),
            "copies and drafts deleted": len(self.slack.calls_to("chat.delete")),
            "cards left working": sum(bool({"Stop", "Approve"} & {*post.buttons}) for post in posts),
            "faults": dict(self.faults),
        }


async def run_chaos(folder, *, seed, replicas, messages, approvals, pace, fault_gap, patience):
    async with embedded_postgres(folder / "db") as url, open_world(url, folder) as world:
        chaos = Chaos(world, seed, pace=pace)
        counts = await chaos.run(
            replicas=replicas, messages=messages, approvals=approvals, fault_gap=fault_gap, patience=patience
        )
        return counts, chaos.summary()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "replicas": 3, "messages": 1000, "approvals": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, began = vars(parser.parse_args()), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="threadtower-chaos-"))
    counts, summary = asyncio.run(run_chaos(folder, pace=0.25, fault_gap=1.5, patience=600, **options))
    for name, value in (summary | {"seconds": round(time.monotonic() - began)} | counts).items():
        print(f"{name:26} {value}")
    print(f"The replicas' logs and the database are in {folder}")
    sys.exit(any(counts.values()))


if __name__ == "__main__":
    main()
