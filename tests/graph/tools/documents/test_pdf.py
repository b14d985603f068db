from graph.tools.documents.pdf import read_pdf
from tests.support.documents import pdf, text_at


def read(*drawn, annotations=()):
    return read_pdf(pdf([list(drawn)], annotations=annotations), "a.pdf")


def lines(document):
    return [" ".join(line.split()) for line in document.pages[0].splitlines() if line]


def test_each_value_and_tick_stands_by_its_label():
    field = "/Subtype /Widget /DA (/F 12 Tf) /T ({}) /Rect [150 {} 250 {}] {}".format
    document = read(
        *(text_at(50, 700 - 30 * row, label) for row, label in enumerate(("Nights", "Guests", "Cot", "Pet"))),
        annotations=[
            field("Pet", 606, 622, "/FT /Btn /V /Off /AS /Off"),
            field("Cot", 636, 652, "/FT /Btn /V /Yes /AS /Yes"),
            field("Guests", 666, 682, "/FT /Tx"),
            field("stay_length", 696, 712, "/FT /Tx /V (14)"),
        ],
    )
    assert lines(document) == ["Nights [stay_length: 14]", "Guests [not filled in]", "Cot [☒]", "Pet [☐]"]
    assert document.gap == ""


def test_ticks_that_were_printed_are_said_to_be_unreadable():
    document = read("50 699 10 10 re S 52 701 m 58 707 l S", text_at(66, 700, "I agree"))
    assert "Whether any is ticked cannot be read" in document.pages[0]
    assert "ticks in them, on pages: 1" in document.gap


def test_notes_links_and_strike_outs_are_read_but_an_underline_is_no_strike_out():
    document = read(
        text_at(50, 700, "Old price"),
        "50 703.3 48 0.6 re f",
        text_at(50, 650, "groggy"),
        "50 648.4 36 0.6 re f",
        annotations=[
            "/Subtype /Text /T (Sample Reviewer) /Contents (Too low.) /Rect [300 700 320 720]",
            "/Subtype /Link /A << /S /URI /URI (https://example.com/) >> /Rect [48 645 95 662]",
        ],
    )
    assert lines(document)[2:] == [
        "[Note by Sample Reviewer: Too low.]",
        '[Link on "groggy": https://example.com/]',
        '[Strike-out on "Old price"]',
    ]


def test_a_figure_stays_under_its_heading_even_beside_wordy_cells_or_under_a_watermark():
    wordy = "a cell with a good many words in it"
    drawn = [text_at(x, 700, head) for x, head in ((30, "Risk"), (240, "Plan"), (450, "Cost"), (520, "Gain"))]
    for top, place, figure in ((680, 450, "400"), (640, 520, "900")):
        drawn += [text_at(x, top - down, wordy) for x in (30, 240) for down in (0, 14)]
        drawn.append(text_at(place, top, figure))
    watermark = "BT /F 40 Tf 0.7 0.7 -0.7 0.7 440 620 Tm (DRAFT) Tj ET"
    heads, cost, _, gain, _, last = read(*drawn, watermark).pages[0].replace("\n\n", "\n").splitlines()
    assert (cost.index("400"), gain.index("900")) == (heads.index("Cost"), heads.index("Gain"))
    assert last.strip() == "DRAFT"


def test_columns_of_prose_are_read_one_after_the_other():
    written = [
        f"this is line {row} of the {side} column of prose" for side in ("left", "right") for row in range(5)
    ]
    drawn = [
        text_at(50 + 260 * (index // 5), 700 - 14 * (index % 5), line) for index, line in enumerate(written)
    ]
    assert lines(read(*drawn)) == written


def test_a_raised_digit_does_not_join_the_number_before_it():
    raised = "BT /F 12 Tf 50 {} Td ({}) Tj /F 8 Tf 4 Ts (3) Tj 0 Ts ET".format
    assert lines(read(raised(700, "10"), raised(686, "It costs 25."))) == ["10^3", "It costs 25.^3"]
