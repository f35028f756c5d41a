"""What numbers and dates look like as text. Both Polars and the `re` module can run these patterns."""

# Above this many distinct values, text that spells numbers or dates is not taken for a category.
MAX_LEVELS_THAT_LOOK_NUMERIC = 20

_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|MXN"
    "|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
CURRENCY = rf"(?:[A-Z]{{0,3}}\$|[¢-¥฿₠-₿]|{_CODES}|(?:[Kk]r|S?Fr|Rs|Rp)\.?|zł|Kč|Ft|lei)"
POWERS_OF_TEN = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "bn": 9, "t": 12, "tn": 12}
POWERS_OF_TEN |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
MULTIPLIER = f"(?i:{'|'.join(POWERS_OF_TEN)})"

GROUPING = "[ '\u2019\u00a0\u202f]"
NUMBER = {
    decimal: rf"^[-+]?(([1-9][0-9]{{0,2}}(([{group}]|{GROUPING})[0-9]{{3}})+|[0-9]+)([{decimal}][0-9]*)?"
    rf"|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?$|^[-+]?(?i:inf|infinity)$"
    for decimal, group in (".,", ",.")
}
ANY_NUMBER = "|".join(NUMBER.values())
_DIGITS = rf"[-\u2212]?[0-9](?:[0-9.,]|{GROUPING})*"
MONEY = rf"^[-\u2212(]?(?:{CURRENCY}\s*\(?{_DIGITS}{MULTIPLIER}?|{_DIGITS}{MULTIPLIER}?\s*{CURRENCY})\)?$"

YEAR = "(?:1[5-9]|2[01])[0-9]{2}"
MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
MONTH_NUMBER = "(?:0?[1-9]|1[0-2])"


def is_season(text: str) -> bool:
    """Whether 2010-11 could name a year and the next."""
    start, _, end = text.replace("/", "-").partition("-")
    return start.isdecimal() and len(start) == 4 and end == f"{(int(start) + 1) % 100:02}"
