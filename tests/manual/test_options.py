from tests.manual.options import PAGE, text


def test_the_page_of_options_is_current():
    assert PAGE.read_text() == text(), "run: python -m tests.manual.options --write"
