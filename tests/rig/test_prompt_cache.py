import pytest

from tests.support.fake_api_cache import PromptCache

SYSTEM_TOKENS, MESSAGE_TOKENS = 2000, 100


def body(messages, ttl="5m", edited=None):
    mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
    blocks = [{"type": "text", "text": ("y" if index == edited else "x") * 220} for index in range(messages)]
    blocks[-1] |= mark
    system = [{"type": "text", "text": "s" * 4400} | mark]
    return {"model": "m", "system": system, "messages": [{"role": "user", "content": [block]} for block in blocks]}


def read_and_written(usage):
    return usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]


@pytest.mark.parametrize(("ttl", "lifetime"), [("5m", 300), ("1h", 3600)])
def test_an_entry_lives_from_its_last_use(ttl, lifetime):
    cache = PromptCache()
    assert cache.bill(body(1, ttl), 0)["cache_creation"][f"ephemeral_{ttl}_input_tokens"] == 2100
    assert read_and_written(cache.bill(body(2, ttl), lifetime - 1)) == (2100, 100)
    assert read_and_written(cache.bill(body(2, ttl), 2 * lifetime - 2)) == (2200, 0)
    assert read_and_written(cache.bill(body(2, ttl), 3 * lifetime)) == (0, 2200)


@pytest.mark.parametrize(("edited", "messages_read"), [(39, 39), (21, 21), (20, 0), (5, 0)])
def test_an_edit_beyond_the_look_back_rewrites_every_message(edited, messages_read):
    cache = PromptCache()
    for length in range(1, 41):
        cache.bill(body(length), 0)
    read, written = read_and_written(cache.bill(body(40, edited=edited), 0))
    assert (read, written) == (SYSTEM_TOKENS + messages_read * MESSAGE_TOKENS, (40 - messages_read) * MESSAGE_TOKENS)
