"""Requests, each with the right call and a call with one planted fault. They are model-labelled.

The wording of errors was tuned on OFFICE alone. HOME shares no tool with it.
"""

# A task reads best on one line.
# ruff: noqa: E501

import json
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

import argguard

FAULTS = ("missing", "misspelled", "type", "enum", "range", "unknown tool", "two", "cut")
GONE = object()


class Task(NamedTuple):
    fault: str
    request: str
    tool: str
    right: dict
    sent_tool: str
    sent: str


def between(low, high):
    return Annotated[int, Field(ge=low, le=high)]


class Half:
    def __init__(self):
        self.box, self.functions, self.tasks = argguard.Toolbox(), {}, []

    def tool(self, *rows):
        """A row for each of FAULTS: the request, the right values in order, and the change.

        A change is the keys to set or drop, another name for the tool, or where the text is cut.
        """

        def register(function):
            name, keys = function.__name__, [*function.__annotations__]
            self.box.tool(read_only=True)(function)
            self.functions[name] = function
            for fault, (request, values, change) in zip(FAULTS, rows, strict=True):
                right = dict(zip(keys, values, strict=False))
                changed = right | change if isinstance(change, dict) else right
                sent = json.dumps({k: v for k, v in changed.items() if v is not GONE})
                sent = sent[:change] if fault == "cut" else sent
                sent_tool = change if fault == "unknown tool" else name
                self.tasks.append(Task(fault, request, name, right, sent_tool, sent))

        return register


OFFICE, HOME = Half(), Half()


# fmt: off
@OFFICE.tool(
    ("What is the 3-day forecast for Oslo, in celsius?", ("Oslo", 3, "celsius"), {"city": GONE}),
    ("Forecast for Lima, 5 days, fahrenheit.", ("Lima", 5, "fahrenheit"), {"city": GONE, "citty": "Lima"}),
    ("Give me two days of weather for Cairo in celsius.", ("Cairo", 2, "celsius"), {"days": "two"}),
    ("I need Boston's forecast for 4 days in Fahrenheit.", ("Boston", 4, "fahrenheit"), {"unit": "F"}),
    ("Weather in Rome for the next 7 days, celsius please.", ("Rome", 7, "celsius"), {"days": 70}),
    ("How is Tokyo over the next 6 days? Use celsius.", ("Tokyo", 6, "celsius"), "get_weather"),
    ("Show 8 days of forecast for Perth in celsius.", ("Perth", 8, "celsius"), {"days": GONE, "unit": "metric"}),
    ("Forecast Madrid for 10 days in celsius.", ("Madrid", 10, "celsius"), -24),
)
def get_forecast(city: str, days: between(1, 14), unit: Literal["celsius", "fahrenheit"]):
    """Get the weather forecast for a city."""


@OFFICE.tool(
    ("Book the Aspen room for 30 minutes for 4 people.", ("Aspen", 30, 4), {"people": GONE}),
    ("Reserve Birch for 45 minutes, 6 people.", ("Birch", 45, 6), {"minutes": GONE, "mins": 45}),
    ("I need Cedar for 60 minutes for 3 people.", ("Cedar", 60, 3), {"minutes": "60 minutes"}),
    ("Get the Birch room for 8 people, for 90 minutes.", ("Birch", 90, 8), {"room": "Birch room"}),
    ("Book Aspen for 2 people for 20 minutes.", ("Aspen", 20, 2), {"people": 0}),
    ("Reserve Cedar for 5 people for 25 minutes.", ("Cedar", 25, 5), "reserve_room"),
    ("Birch, please: 7 people, 120 minutes.", ("Birch", 120, 7), {"minutes": 7200, "people": "seven"}),
    ("Book Cedar for 15 minutes for 12 people.", ("Cedar", 15, 12), -2),
)
def book_room(room: Literal["Aspen", "Birch", "Cedar"], minutes: between(5, 240), people: between(1, 20)):
    """Book a meeting room."""


@OFFICE.tool(
    ('Open a high priority ticket "Printer jam" for floor 3.', ("Printer jam", "high", 3), {"priority": GONE}),
    ('File "No wifi" on floor 2 as low priority.', ("No wifi", "low", 2), {"title": GONE, "titel": "No wifi"}),
    ('Create a medium ticket "Broken lamp" for floor 5.', ("Broken lamp", "medium", 5), {"floor": [5]}),
    ('Ticket "Water leak" on floor 1, high priority.', ("Water leak", "high", 1), {"priority": "urgent"}),
    ('Log "Cold office" for floor 4 with low priority.', ("Cold office", "low", 4), {"floor": 44}),
    ('Raise a high priority ticket "Door stuck" on floor 6.', ("Door stuck", "high", 6), "createTicket"),
    ('New ticket "Loud fan", medium priority, floor 7.', ("Loud fan", "medium", 7), {"title": GONE, "priority": 2}),
    ('Report "Dead screen" on floor 8, low priority.', ("Dead screen", "low", 8), 17),
)
def create_ticket(title: str, priority: Literal["low", "medium", "high"], floor: between(0, 9)):
    """Create a facilities ticket."""


@OFFICE.tool(
    ("Convert 250 dollars to euros.", (250, "USD", "EUR"), {"target": GONE}),
    ("How much is 80 EUR in GBP?", (80, "EUR", "GBP"), {"amount": GONE, "value": 80}),
    ("Change 1200 JPY into USD.", (1200, "JPY", "USD"), {"amount": "1,200"}),
    ("What are 45 pounds in yen?", (45, "GBP", "JPY"), {"target": "yen"}),
    ("Convert 60 USD to GBP.", (60, "USD", "GBP"), {"amount": -60}),
    ("Turn 15 GBP into EUR.", (15, "GBP", "EUR"), "exchange"),
    ("Convert 300 euros to dollars.", (300, "EUR", "USD"), {"source": "euros", "target": "dollars"}),
    ("Convert 999 USD to JPY.", (999, "USD", "JPY"), 13),
)
def convert_currency(
    amount: Annotated[float, Field(gt=0)],
    source: Literal["USD", "EUR", "GBP", "JPY"],
    target: Literal["USD", "EUR", "GBP", "JPY"],
):
    """Convert money from a source currency to a target currency."""


@OFFICE.tool(
    ("Print 2 copies of report.pdf on A4.", ("report.pdf", 2, "A4"), {"path": GONE}),
    ("Print plan.pdf on A3, 5 copies.", ("plan.pdf", 5, "A3"), {"paper": GONE, "paper_size": "A3"}),
    ("Print one copy of memo.txt on A4.", ("memo.txt", 1, "A4"), {"copies": True}),
    ("I want 3 copies of menu.pdf on letter paper.", ("menu.pdf", 3, "letter"), {"paper": "US Letter"}),
    ("Print 12 copies of agenda.docx on A4.", ("agenda.docx", 12, "A4"), {"copies": 120}),
    ("Print 4 copies of map.png on A3.", ("map.png", 4, "A3"), "print_file"),
    ("Print 6 copies of notes.md on A4 paper.", ("notes.md", 6, "A4"), {"path": GONE, "file": "notes.md", "copies": "6"}),
    ("Print 9 copies of budget.xlsx on A3.", ("budget.xlsx", 9, "A3"), -6),
)
def print_document(path: str, copies: between(1, 50), paper: Literal["A4", "A3", "letter"]):
    """Print a file."""


@OFFICE.tool(
    ('Find the 5 newest emails about "invoice".', ("invoice", 5, "newest"), {"limit": GONE}),
    ('Search mail for "offsite": 10 results, oldest first.', ("offsite", 10, "oldest"), {"query": GONE, "q": "offsite"}),
    ('Show 3 emails on "payroll", newest first.', ("payroll", 3, "newest"), {"query": ["payroll"]}),
    ('Get 8 emails about "audit", oldest first.', ("audit", 8, "oldest"), {"order": "ascending"}),
    ('List 20 emails that mention "hiring", newest first.', ("hiring", 20, "newest"), {"limit": 200}),
    ('Look up 4 emails about "lease", newest first.', ("lease", 4, "newest"), "search_emails"),
    ('Find 6 emails about "travel", oldest first.', ("travel", 6, "oldest"), {"limit": None, "order": "asc"}),
    ('Search for 7 emails about "security review", newest first.', ("security review", 7, "newest"), 21),
)
def search_mail(query: str, limit: between(1, 25), order: Literal["newest", "oldest"] = "newest"):
    """Search the user's email."""


@OFFICE.tool(
    ("Request 3 days of sick leave for Ann.", ("Ann", 3, "sick"), {"kind": GONE}),
    ("Book 10 days of vacation for Omar.", ("Omar", 10, "vacation"), {"employee": GONE, "employee_name": "Omar"}),
    ("Lee needs 2 days of unpaid leave.", ("Lee", 2, "unpaid"), {"days": "2"}),
    ("Put in 5 days of vacation for Mia.", ("Mia", 5, "vacation"), {"kind": "holiday"}),
    ("Give Raj 14 days of vacation.", ("Raj", 14, "vacation"), {"days": 336}),
    ("Log 1 day of sick leave for Eva.", ("Eva", 1, "sick"), "log_absence"),
    ("Tom wants 4 days of unpaid leave.", ("Tom", 4, "unpaid"), {"employee": GONE, "days": 0}),
    ("Request 12 days of vacation for Ines.", ("Ines", 12, "vacation"), -22),
)
def request_leave(employee: str, days: between(1, 30), kind: Literal["vacation", "sick", "unpaid"]):
    """Request time off for an employee.

    Args:
        employee: The employee's first name.
        days: Working days off.
    """


@HOME.tool(
    ("Set a 12 minute timer called pasta, with a bell.", ("pasta", 12, "bell"), {"minutes": GONE}),
    ("Timer named eggs for 7 minutes, with a chime.", ("eggs", 7, "chime"), {"label": GONE, "lable": "eggs"}),
    ("Start a ten minute timer called tea, with a beep.", ("tea", 10, "beep"), {"minutes": "ten"}),
    ("A 40 minute timer called bread, with the bell sound.", ("bread", 40, "bell"), {"sound": "ring"}),
    ("Set a timer called rice for 18 minutes, chime.", ("rice", 18, "chime"), {"minutes": 1080}),
    ("Make a 25 minute timer called nap, with a beep.", ("nap", 25, "beep"), "start_timer"),
    ("Timer called soup, 35 minutes, bell.", ("soup", 35, "bell"), {"label": GONE, "minutes": "35m"}),
    ("Set a 45 minute timer called roast, with a chime.", ("roast", 45, "chime"), 31),
)
def set_timer(label: str, minutes: between(1, 180), sound: Literal["bell", "chime", "beep"]):
    """Start a kitchen timer."""


@HOME.tool(
    ("Heat the bedroom to 20 degrees.", ("bedroom", 20, "heat"), {"mode": GONE}),
    ("Cool the kitchen to 18 degrees.", ("kitchen", 18, "cool"), {"degrees": GONE, "temperature": 18}),
    ("Heat the study to 22 degrees.", ("study", 22, "heat"), {"degrees": "22 degrees"}),
    ("Cool the attic to 19 degrees.", ("attic", 19, "cool"), {"mode": "cooling"}),
    ("Heat the bathroom to 24 degrees.", ("bathroom", 24, "heat"), {"degrees": 75}),
    ("Cool the garage to 16 degrees.", ("garage", 16, "cool"), "set_temperature"),
    ("Heat the nursery to 21 degrees.", ("nursery", 21, "heat"), {"degrees": 210, "mode": "warm"}),
    ("Cool the cellar to 12 degrees.", ("cellar", 12, "cool"), -8),
)
def set_thermostat(room: str, degrees: between(5, 30), mode: Literal["heat", "cool"]):
    """Heat or cool a room, in degrees Celsius."""


@HOME.tool(
    ("Add 2 kg of flour to the shopping list.", ("flour", 2, "kg"), {"item": GONE}),
    ("Put 3 litres of milk on my list.", ("milk", 3, "litre"), {"quantity": GONE, "qty": 3}),
    ("I need 4 packs of butter.", ("butter", 4, "pack"), {"quantity": {"value": 4}}),
    ("Add 5 kilograms of potatoes.", ("potatoes", 5, "kg"), {"unit": "kilograms"}),
    ("Add 1 pack of yeast to the list.", ("yeast", 1, "pack"), {"quantity": 0}),
    ("Add 6 litres of juice to the list.", ("juice", 6, "litre"), "add_to_list"),
    ("Add 8 packs of rice to the shopping list.", ("rice", 8, "pack"), {"quantity": GONE, "unit": "packs"}),
    ("Put 10 kg of sugar on the list.", ("sugar", 10, "kg"), 13),
)
def add_grocery(item: str, quantity: between(1, 99), unit: Literal["kg", "litre", "pack"]):
    """Add an item to the shopping list.

    Args:
        item: What to buy.
    """


@HOME.tool(
    ("Play Adele on the kitchen speaker at volume 4.", ("Adele", "kitchen", 4), {"volume": GONE}),
    ("Play Queen on the patio speaker, volume 7.", ("Queen", "patio", 7), {"artist": GONE, "artist_name": "Queen"}),
    ("Play Bach in the lounge at volume 3.", ("Bach", "lounge", 3), {"volume": "3"}),
    ("Play Sade on the patio at volume 5.", ("Sade", "patio", 5), {"speaker": "outside"}),
    ("Play Prince in the kitchen at volume 8.", ("Prince", "kitchen", 8), {"volume": 80}),
    ("Put on Abba in the lounge at volume 6.", ("Abba", "lounge", 6), "playMusic"),
    ("Play Blur on the kitchen speaker at volume 2.", ("Blur", "kitchen", 2), {"artist": None, "volume": 0.2}),
    ("Play Miles Davis in the lounge at volume 9.", ("Miles Davis", "lounge", 9), 19),
)
def play_music(artist: str, speaker: Literal["kitchen", "lounge", "patio"], volume: between(0, 10)):
    """Play an artist's music on a speaker."""


@HOME.tool(
    ("Order 2 large margherita pizzas.", ("margherita", "large", 2), {"size": GONE}),
    ("Get me 3 small pepperoni pizzas.", ("pepperoni", "small", 3), {"count": GONE, "counts": 3}),
    ("Order one medium hawaiian pizza.", ("hawaiian", "medium", 1), {"count": "one"}),
    ("I'd like 4 large mushroom pizzas.", ("mushroom", "large", 4), {"size": "L"}),
    ("Order 5 medium veggie pizzas.", ("veggie", "medium", 5), {"count": 55}),
    ("Order 2 small tuna pizzas.", ("tuna", "small", 2), "order_food"),
    ("Order 6 large salami pizzas.", ("salami", "large", 6), {"size": "big", "count": "six"}),
    ("Order 10 medium cheese pizzas.", ("cheese", "medium", 10), -2),
)
def order_pizza(topping: str, size: Literal["small", "medium", "large"], count: between(1, 12)):
    """Order pizzas for delivery."""


@HOME.tool(
    ("Find trains from Bern to Basel for 2, second class.", ("Bern", "Basel", 2, "second"), {"destination": GONE}),
    ("Trains from Leeds to York for 1, first class.", ("Leeds", "York", 1, "first"), {"origin": GONE, "from": "Leeds"}),
    ("Find trains from Lyon to Nice for 3, second class.", ("Lyon", "Nice", 3, "second"), {"seats": "3 seats"}),
    ("Trains from Graz to Linz, 2 seats, first class.", ("Graz", "Linz", 2, "first"), {"travel_class": "1st"}),
    ("Find 4 second class seats from Gent to Mons.", ("Gent", "Mons", 4, "second"), {"seats": -4}),
    ("Look for trains from Pisa to Bari: 5 seats, first class.", ("Pisa", "Bari", 5, "first"), "find_train"),
    ("Trains from Kiel to Bonn for 6, second class.", ("Kiel", "Bonn", 6, "second"), {"seats": GONE, "travel_class": 2}),
    ("Find trains from Porto to Faro for 2, first class.", ("Porto", "Faro", 2, "first"), 38),
)
def find_trains(origin: str, destination: str, seats: between(1, 9), travel_class: Literal["first", "second"] = "second"):
    """Find trains between two cities."""


@HOME.tool(
    ("Water the roses for 10 minutes with the drip.", ("roses", 10, "drip"), {"bed": GONE}),
    ("Water the lawn for 20 minutes with the sprinkler.", ("lawn", 20, "sprinkler"), {"method": GONE, "Method": "sprinkler"}),
    ("Mist the ferns for 5 minutes.", ("ferns", 5, "mist"), {"minutes": [5]}),
    ("Water the tomatoes by drip for 30 minutes.", ("tomatoes", 30, "drip"), {"method": "drip irrigation"}),
    ("Run the sprinkler on the hedge for 15 minutes.", ("hedge", 15, "sprinkler"), {"minutes": 900}),
    ("Mist the orchids for 2 minutes.", ("orchids", 2, "mist"), "mist_plants"),
    ("Water the herbs by drip for 8 minutes.", ("herbs", 8, "drip"), {"bed": GONE, "plants": "herbs", "minutes": 480}),
    ("Water the beans with the sprinkler for 25 minutes.", ("beans", 25, "sprinkler"), 29),
)
def water_garden(bed: str, minutes: between(1, 60), method: Literal["drip", "sprinkler", "mist"]):
    """Water one bed of the garden.

    Args:
        bed: What grows there, in one word.
    """
# fmt: on
