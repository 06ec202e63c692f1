"""Phrase lists that more than one service uses."""

import re

_ASKS_IF_HUMAN = re.compile(
    r"\b(are|r) (you|u) ((an?|actual\w*|real\w*|even|just|truly|not|only) ){0,3}?"
    r"(real|human|person|alive|ai|bot|chatbot|robot|machine|program)\b"
    r"(?=( (person|human|being|girl|guy|woman|man))*( or\b|\s*[?.!,]|\s*$))"
    r"|\b(am i|is this) (talking|speaking|chatting|texting)? ?(to|with)? ?an? (real )?(person|human"
    r"|bot|ai)\b"
    r"|\byou'?re (not )?(an? )?(real|human|real person|bot|ai)( right)?,? ?(right)?\?"
    r"|你(到底|真的)?是(不是)?(真人|人类|人類|真的人|人|机器人|機器人|ai|人工智能)(吗|嗎|还是|還是"
    r"|[?？]|$)",
    re.IGNORECASE,
)


def asks_if_human(text: str) -> bool:
    return bool(_ASKS_IF_HUMAN.search(text.replace("’", "'")))
