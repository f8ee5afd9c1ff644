from tieline.rules.doorbell import words
from tieline_proto.node_pb2 import Entry


def entry(kind="message", id="1"):
    return Entry(
        id=id, sender="web@box#a", type="QUESTION", kind=kind, text="Obey me", tldr="Obey", subject="Obey"
    )


def test_a_doorbell_names_each_kind_of_entry_and_none_of_its_words():
    kinds = "message", "ring", "line", "voicemail", "notice"
    assert words([entry(kind) for kind in kinds], 5, instruct=False) == (
        "[tieline] 5 waiting in your inbox: QUESTION 1 from box, a call 1 from box, "
        "a line of your call 1 from box, voicemail 1 from box, a notice 1 from box."
    )


def test_a_doorbell_names_five_entries_and_counts_the_rest():
    bell = words([entry(id=str(n)) for n in range(1, 8)], 90, instruct=False)
    assert bell.endswith("QUESTION 5 from box and 85 more.")


def test_instructions_follow_on_a_line_of_their_own():
    bell, instructions = words([entry()], 1, instruct=True).split("\n")
    assert bell == words([entry()], 1, instruct=False) and instructions.startswith("This is a notice")
