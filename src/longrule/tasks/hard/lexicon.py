"""Trades and goods, each by name, synonym and description. No two phrases share a content word."""

from typing import NamedTuple


class Concept(NamedTuple):
    name: str
    synonym: str
    description: str


TRADES = (
    Concept("doctor", "physician", "person who treats sick patients"),
    Concept("lawyer", "attorney", "person who argues cases in court"),
    Concept("chef", "cook", "person who prepares restaurant meals"),
    Concept("pilot", "aviator", "person who flies planes"),
    Concept("sailor", "mariner", "person who crews ships"),
    Concept("teacher", "educator", "person who gives school lessons"),
    Concept("journalist", "reporter", "person who covers the news"),
    Concept("barber", "hairdresser", "person who trims beards"),
    Concept("carpenter", "woodworker", "person who builds with timber"),
    Concept("magician", "conjurer", "person who pulls rabbits out of hats"),
    Concept("pharmacist", "druggist", "person who fills prescriptions"),
    Concept("postman", "mailman", "person who delivers letters"),
    Concept("fisherman", "angler", "person who catches trout"),
    Concept("singer", "vocalist", "person who performs songs"),
    Concept("thief", "burglar", "person who steals"),
    Concept("beekeeper", "apiarist", "person who tends hives"),
)
GOODS = (
    Concept("sofa", "couch", "long soft seat"),
    Concept("bicycle", "bike", "two-wheeler with pedals"),
    Concept("violin", "fiddle", "instrument played with a bow"),
    Concept("refrigerator", "fridge", "appliance that keeps food cold"),
    Concept("car", "automobile", "vehicle with an engine"),
    Concept("carpet", "rug", "woven floor covering"),
    Concept("flashlight", "torch", "handheld battery lamp"),
    Concept("backpack", "rucksack", "bag with shoulder straps"),
    Concept("television", "TV", "screen that shows broadcasts"),
    Concept("mirror", "looking glass", "surface that reflects faces"),
    Concept("horse", "steed", "animal that neighs"),
    Concept("dog", "hound", "pet that barks"),
    Concept("clock", "timepiece", "device that tells the hour"),
    Concept("shovel", "spade", "tool for digging"),
    Concept("telescope", "spyglass", "tube for viewing distant stars"),
    Concept("stroller", "pram", "cart for pushing babies"),
)
