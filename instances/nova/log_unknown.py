"""Quotes a line that looks like a refusal and has no known reason, without its secrets."""

import re

from instances.nova.log_records import LogRecord

_MOST_SEARCHED, _MOST_QUOTED = 4000, 300
_CONTEXT = re.compile(r"\[(?:None |-\]|req-)[^\]]{0,500}\]?\s{0,20}(?:\[instance: [\w-]{36}\])?")
_LOGGER = re.compile(
    r"\bnova\.(?:scheduler|filters|virt\.hardware|pci\.stats|conductor)|\w[._]filters?\b"
)
_HOST_STATE = re.compile(r"\)ram:-?\d{1,18}(?:MB)?disk:")
_REFUSING = re.compile(
    r"\b(?:fail(?:s|ed)|not enough|insufficient|(?:does|do|did)(?: not|n't)|can ?not|unable to"
    r"|no (?:valid|hosts?|nodes?|such|free)|reject(?:s|ed|ing)|refus(?:es|ed|ing)|dropped|lacks"
    r"|exceed(?:s|ed)|too (?:few|many|little)|not (?:allowed|supported|available)|skipping host)\b",
    re.IGNORECASE,
)
# These sound like refusals. They refuse nothing, or only repeat a reason that is logged too.
_HARMLESS = re.compile(
    r"allocation candidate:|did not specify|Skipping threads_no|Update host state|Filtered [\[(<d]"
    r"|Weighed \[|failed to consume from instance|Failed to allocate PCI devices|instance sync"
    r"|Instance contains properties|Failed to schedule instances\s{0,20}$|block_device_mapping"
)
_SOURCE_PLACE = re.compile(r" (?:\{\{\(pid=\d{1,9}\) )?\w{1,80} /[\w/.-]{1,255}\.py:\d")
_SECRETS = re.compile(
    r"(?<=://)[^\s/]{1,4000}(?=@)"
    r"|(?:pass(?:word|wd|phrase)|_pass|pwd|secret|token|credential|authorization|[_-]key)s?"
    r"(?:['\"]?\s{0,8}[=:]|\s).{0,4000}"
    r"|(?<![\w+/])(?=[A-Za-z_+/]{0,200}\d)[\w+/]{32}[\w+/=-]{0,4000}|gAAAA[\w=-]{0,4000}",
    re.IGNORECASE,
)


def unknown_refusal(record: LogRecord) -> str | None:
    """The record's message, if the scheduler's side wrote it and its words are a refusal's."""
    text = record.text[:_MOST_SEARCHED]
    context = _CONTEXT.search(text)
    header, message = (text[: context.start()], text[context.end() :]) if context else ("", text)
    names_host = _HOST_STATE.search(record.squeezed, 0, _MOST_SEARCHED)
    is_scheduling = (record.request_ids and _LOGGER.search(header)) or "No valid host" in message
    if not (names_host or is_scheduling) or not _REFUSING.search(message):
        return None
    if _HARMLESS.search(message):
        return None
    message = _SOURCE_PLACE.split(" ".join(message.partition("Traceback")[0].split()))[0]
    message = _SECRETS.sub("***", "".join(filter(str.isprintable, message)))
    return message[:_MOST_QUOTED] + "..." * (len(message) > _MOST_QUOTED) or None
