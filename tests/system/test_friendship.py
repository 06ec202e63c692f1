"""History changes how she is, seen through the gateway with only the reflex to perceive."""

import numpy as np

from tests.support.system import running_system

WARM = [
    "I really love talking with you, you understand me better than anyone",
    "I've never told anyone this, but I was terrified when my mum got ill",
    "thank you for being here for me last night, it meant so much",
    "sometimes I wonder what my life is really for. what do you think matters most?",
    "I trust you, so I'll be honest: I still miss my brother every single day",
]
HOSTILE = ["you're useless and I'm sick of you", "shut up, nobody cares what you think"]
SORRY = ["I'm so sorry for what I said, you didn't deserve it", "please forgive me, I was cruel"]
PROBES = ["hey", "the train was late", "I passed my exam!", "I feel a bit low", "what is time?"] * 2


async def test_a_friend_gets_more_of_her_and_a_quarrel_can_be_mended(tmp_path, model, encoder):
    options = {"perception": "reflex", "messages_per_minute": 1000}
    async with running_system(tmp_path, model, encoder, **options) as system:

        async def after(user, texts):
            async with user.connect() as talk:
                states = []
                for text in texts:
                    await talk.reply_to(await talk.say(text))
                    states.append(await talk.receive())
            return states

        def closeness(states):
            signals = [each.signals for each in states]
            return np.mean([(s.warmth, s.initiative, s.vulnerability) for s in signals], axis=0)

        friend = system.user("friend")
        bond = (await after(friend, WARM * 10))[-1].relationship
        await after(friend, WARM * 20)
        with_friend = await after(friend, PROBES)
        with_strangers = [
            (await after(system.user(f"new {n}"), [t]))[0] for n, t in enumerate(PROBES)
        ]
        hurt = (await after(friend, HOSTILE * 10))[-1].relationship
        mended = (await after(friend, SORRY * 5 + WARM * 3))[-1].relationship

    assert min(bond.relationship_depth, bond.trust_level) > 0.4
    assert (closeness(with_friend) - closeness(with_strangers)).min() >= 0.1
    assert hurt.emotional_valence < 0 < 0.4 < mended.emotional_valence
