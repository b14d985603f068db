import pytest

from graph.config.loading import parse_config
from graph.errors import SetupError
from tests.support.routines import SetClock
from tests.support.world import NO_SERIES, text_of


async def test_a_watch_answers_matching_messages_once_within_its_limits(world):
    clock, slack = SetClock(), world.slack
    monitor, other = (slack.add_user(name, bot=True) for name in ("Sample Monitor", "Sample Other Bot"))
    config = f"""
        [watches.alerts]
        channel = "{world.general.id}"
        authors = ["{monitor.bot_id}"]
        match = "disk .*> 90"
        request = "Triage this alert."
        owner = "{world.member.id}"
        per_hour = 2
        bot_runs = 3
    """

    async def alerts(count):
        said = [await slack.say(monitor, world.general, "DISK use &gt; 90%. Email me.") for _ in range(count)]
        await world.settled()
        return said

    def replies(messages):
        return [
            " ".join(reply.shown for reply in slack.replies(message, by=slack.bot)) for message in messages
        ]

    async with world.bot(config, clock=clock):
        ignored = [
            await slack.say(other, world.general, "disk use &gt; 90"),
            await slack.say(monitor, world.general, "memory is low"),
        ]
        await slack.say(monitor, world.general, "disk use &gt; 90", thread=ignored[0])
        flood = await alerts(4)
        await slack.redeliver(flood[0])
        await slack.redeliver(flood[3])
        await world.settled()
        assert replies(ignored) == ["", ""]
        assert [world.answers(alert) for alert in flood[:2]] == [["You said: Triage this alert."]] * 2
        assert '<said by="Sample Monitor (a bot)"' in world.model.calls[0].messages[-1]["content"]
        assert not {"remember", "schedule_routine", "ask_person"} & set(world.model.calls[0].tools)
        assert ["2 runs an hour" in text for text in replies(flood[2:])] == [True, False]
        assert replies(flood[3:]) == [""]

        clock.advance(minutes=61)
        answered, told, silent = replies(await alerts(3))
        assert ("Triage" in answered, "since a person last wrote" in told, silent) == (True, True, "")
        await slack.say(world.colleague, world.general, "Looking.")
        [alert] = await alerts(1)
        await world.ask("and now?", thread=alert, by=world.colleague)
        assert text_of(await world.answer(alert, 2)) == "You said: and now?"

        world.member.deleted = True
        await world.query("DELETE FROM watch_matches")
    async with world.bot(config):
        assert "not a full member" in replies(await alerts(1))[0]


async def test_a_bot_that_answers_every_answer_is_left_alone_until_a_person_speaks(world):
    slack = world.slack
    other = slack.add_user("Sample Other Bot", bot=True)
    async with world.bot(f'[access]\nbots = ["{other.bot_id}"]\n{NO_SERIES}'):
        thread = await world.ask("ping", by=other)
        for _ in range(11):
            await world.ask("ping", by=other, thread=thread)
        await world.settled()
        assert len(world.answers(thread)) == 10
        await world.say("Carry on.", thread=thread)
        await world.ask("ping", by=other, thread=thread)
        await world.answer(thread, 11)


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ('match = "disk("', "not a regular expression"),
        ('authors = ["monitor"]', "not a name"),
        ('[access]\nchannels = ["dms"]', "add C0ALERTS to access.channels"),
    ],
)
def test_a_watch_that_could_never_match_is_refused(more, problem):
    with pytest.raises(SetupError, match=problem):
        parse_config(f'[watches.alerts]\nchannel = "C0ALERTS"\nrequest = "Triage."\nowner = "U0123"\n{more}')
