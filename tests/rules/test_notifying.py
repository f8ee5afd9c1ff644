from tieline.rules.notifying import Item, delay, is_due, notification


def test_a_burst_waits_for_its_last_item_but_not_for_ever():
    assert not is_due([], 30) and not is_due([-1], 30) and is_due([0], 30)
    assert not is_due([29, -5], 30) and is_due([30, -5], 30) and not is_due([29, -1], 2)


def test_an_items_own_machine_tells_first():
    assert [delay(30, place) for place in range(3)] == [30, 40, 50] and delay(1, 1) == 4


def test_peers_words_go_out_only_when_asked_for_and_then_masked():
    item = Item("ask 1", "ask", "api#dev", entry="1", words="Use token=hunter2 \x1b[2J")
    plain, worded = (notification([item], "box", "https://b", with_text=switch) for switch in (False, True))
    assert plain == ("tieline on box: 1 ask", "From api#dev.\nhttps://b/#entry=1", "https://b/#entry=1")
    assert "api#dev: Use token=*** \\x1b[2J" in worded.body


def test_several_items_are_counted_by_kind_and_link_to_the_page():
    items = [Item(str(n), what, "api#dev", entry="1") for n, what in enumerate(["ask", "dialog", "ask"])]
    told = notification(items, "box", "https://b", with_text=False)
    assert (told.title, told.link) == ("tieline on box: 2 asks, 1 dialog", "https://b/")
