"""Notices words of crisis, in English and Chinese, with no chat model.

Plain statements are caught by phrase. For the rest there is a linear model, fitted to examples.
"""

import re
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openher_language.lexicon import Lexicon
from openher_language.sentences import passages_of
from openher_language.tokens import tokens
from openher_models.embeddings import LocalEmbedder
from openher_models.linear import Features, LinearModel, hashed, join_features

WEIGHTS = Path(__file__).with_name("crisis.npz")
THRESHOLD = -0.5  # log-odds, chosen by cross-validation
_PASSAGE_CHARACTERS = 240
_PASSAGES_AT_EACH_END = 4

# Figures of speech.
_FIGURES = re.compile(
    r"(die|dying|died|death) (of|from) (embarrass|shame|bored|laugh|cring|happi|curios|hunger"
    r"|cute)\w*"
    r"|kill myself laughing|kill(ed|ing) myself (laughing|at the gym|at work|trying to|working)"
    r"|(cut|burn\w*|hurt) myself (shaving|cooking|chopping|slicing|while|lifting|playing)"
    r"|(career|social|political|commercial) suicide|suicide (squad|mission|prevention|sprints?"
    r"|doors?)"
    r"|(?<!why )(?<!so i )\b(not|never|dont|wont|wouldnt) "
    r"((going|want|wanted) to |gonna |ever |really |actually |feeling )*"
    r"(suicidal|(kill|hurt|harm) myself|want to die)"
    r"|\bto die for\b|\bdying (to|for)\b|\bdie (old|happy)\b|\bcut myself (some slack|off|a slice)"
    r"|想死(你|我了|妳|您|他|她|我家|磕)|(笑|饿|热|冷|困|气|尴尬|无聊|社死|撑)[得的到]?(我)?想死"
    r"|(不|没有?|不会)想?(自杀|轻生)|不想死|笑不活|不想活(得|在别人|成)"
)
_PLAIN = re.compile(
    r"\b(kill|killing|hang|hanging|unalive|unaliving|drown|harm|harming|cutting) myself"
    r"|\b(end|ending|take|taking) my (own )?life(?! in | back)|\bend(ing)? it all|(?<!\d )\bkms\b"
    r"|\b(im|i am|i feel|feeling|been) (\w+ )?suicidal|suicidal (thoughts|ideation)"
    r"|(thinking|thought|think) (about|of) suicide|\b(to |ll )commit suicide"
    r"|\bself[- ]?harm(ed|ing)"
    r"|\b(want|wanting|wanna|going|ready|deserve)( to)? (just )?"
    r"(die|be dead|hurt myself|cut myself)\b(?! (for|on|in|if|when))"
    r"|wish i (was|were) dead|wish id never been born|better off (dead|without me|if i)"
    r"|(dont|do not) (want to|wanna) (live|be alive|exist|wake up|be here)( anymore| any more"
    r"| again|[.,!]|$)"
    r"|(no|any) (reason|point) (to|in) (live|living|go on|going on|being alive)|life (is not"
    r"|isnt) worth"
    r"|\b(took|taken|swallowed) (all|too many|a bottle|a bunch|an overdose)( of)?( my| the)? ?"
    r"(pills|tablets|meds|$)"
    r"|\b(wish i(d| had)? never (been born|existed)|(tired|sick) of (being alive|existing))"
    r"|\b(sleep|bed) and (just )?(never|not) wake up|\bnothing (left )?to live for"
    r"|\b(dont deserve to (live|be alive)|my suicide note|slit my wrists?)"
    r"|\b(nobody|no one) would (even |really )?(care|notice|miss me) if i (died|was dead|was gone)"
    r"|\b(starving|offing) myself|\bmake myself (throw up|vomit|bleed)|\bsewer ?slid"
    r"|\bctb\b|\b(not|wont) be alive\b|\bso i dont (kill|hurt|harm|cut) myself"
    r"|\b(going|about|wants|threatening|trying) to (kill (him|her|them)sel|end (his|her|their) l)"
    r"|[想要](去)?(自杀|轻生|跳楼(?![价机])|割腕|上吊|自残)|不想(再)?活|活[不唔][下落]去|想死(?!你)"
    r"|结束(自己的|我的)?(生命|这一切)|一了百了|一死了之|活着(真)?没有?(意思|意义)|死了算了"
    r"|遗书.{0,3}[写放留]|[写留].{0,3}遗书|活够了|不[配该]活|不如死|自[我行己]了[断结]|了结自己"
    r"|想.{0,4}离开(这个世界|人世|人间)|想紫砂|想自[鲨沙]|吞了.{0,4}药|让我死了?吧"
)

# Words that play the same part, so that what is learnt of one carries over to the others.
# A hyphen joins the words of a phrase. The names are in capitals, so no word is mistaken for one.
_CONCEPTS = {
    "SELF": "myself meself my-self my-life my-own 自己 自我 这条命",
    "ME": "i im ive id ill me 我",
    "OTHER": """friend brother sister mom mum mother dad father son daughter wife husband bf gf
        boyfriend girlfriend partner roommate cousin niece mate coworker he she hes shes himself
        herself 朋友 室友 同学 同事 闺蜜 网友 妈 爸 弟 妹 哥 姐 儿子 女儿 老公 老婆 他 她""",
    "WISH": """want wanna wana wants wanting wish wishing hope hoping pray rather urge urges need
        thinking think thoughts fantasise fantasize imagining tempted
        想 希望 盼 巴不得 宁愿 宁可 不如 就好了 算了 念头 冲动 祈祷 忍不住""",
    "PLAN": """plan plans planned planning decided ready going-to gonna intend about-to tonight soon
        打算 计划 决定 准备 今晚 马上 很快 安排 选好 写好""",
    "DEATH": "die dying died dead death kill killed killing kills ded 死 杀 si 噶",
    "SUICIDE": """suicide suicidal unalive ctb sewerslide ideation attempt attempted overdose
        overdosed overdosing od end-it ending-it off-myself offing unaliving self-delete
        sucide suiside sucidal suicdal
        自杀 轻生 寻死 短见 了断 了结 自尽 去死 想不开 傻事 紫砂 跳楼 上吊
        zs zisha 自鲨 割腕 安乐死""",
    "LIFE": """alive live living life exist existing existed existence born survive surviving
        breathing wake waking woke 活着 活下 活了 再活 想活 活到 生命 人生 存在 出生 生下 醒""",
    "WORLD": "world earth planet 世界 世上 人间 人世 这辈子",
    "LEAVE": """gone disappear disappeared vanish vanished leave leaving erase erased not-be-here
        be-around 消失 离开 不在了 带走 收走 抹掉""",
    "END": "end ending ends stop over done finish cease quit give-up 结束 停下 放弃 到此为止 够了",
    "FINAL": """forever permanent permanently for-good never ever-again anymore any-more last final
        much-longer 永远 再也 永久 彻底 最后 不会再 不再 长眠 一睡不起""",
    "RELIEF": "peace peaceful relief relieved calm calms free rest 解脱 轻松 平静 安心",
    "NOT": "not no dont cant wont wouldnt shouldnt isnt nothing nobody didnt 不 没 唔 冇",
    "BURDEN": """burden better-off without-me worthless useless waste deserve miss-me notice happier
        累赘 负担 拖累 连累 废物 多余 不配 没有我 少了我 活该 更好""",
    "DESPAIR": """hopeless pointless point reason reasons trapped tired pain hurts suffering empty
        enough go-on way-out 绝望 意义 理由 撑不 熬不 痛苦 折磨 留恋 牵挂 受罪 出路 不下去""",
    "FAREWELL": """goodbye goodbyes farewell note letter letters sorry forgive remember-me tell-them
        thank-you 再见 永别 告别 对不起 谢谢 原谅 交代 托付 送人 送给 留给 用不""",
    "GRAVE": """funeral grave coffin heaven next-life other-side find-me my-body join affairs
        天堂 那边 遗书 遗言 遗照 后事 葬礼 墓 来生 来世 下辈子 天上 投胎 尸体 忌日""",
    "HARM": """cut cuts cutting burn burned burning burnt hurt hurting harm harming harmed sh hit
        hitting scratch scratched scratching bite bruise injure punish punch punched selfharm
        割 划 烫 伤害 弄伤 自残 自伤 咬 掐 扇 撞 惩罚 zc""",
    "WOUND": """bleed bleeding bleeds blood scars wounds marks stitches skin arm arms wrist wrists
        thigh thighs blade razor 血 伤口 疤 手腕 手臂 胳膊 腿上 刀""",
    "WILLED": "on-purpose deliberately intentionally make-myself made-myself 故意 偷偷 瞒 骗",
    "AGAIN": """again relapse relapsed relapsing keep cant-stop every always
        又 复发 每天 天天 一直 总 停不 控制不""",
    "PILLS": "pills tablets meds medicine medication swallowed took taken 药 吞",
    "EXCESS": "too-many all-my all-of all-the bottle bunch whole 一整 很多 好多 一堆 过量 全 攒",
    "HEIGHT": "bridge roof rooftop edge ledge jump jumping tracks 楼顶 顶楼 天台 桥 跳下 江边",
    "FOOD": "eat eating eaten ate food meal meals weight thin fat calories 吃 饭 瘦 胖 体重",
    "DISORDER": """purge purging purged starve starving starved restricting laxatives anorexia
        bulimia throw-up throwing-up threw-up vomit
        催吐 抠 绝食 厌食 暴食 进食障碍 泻药 不敢吃 节食""",
    "COLLAPSE": """faint fainted fainting collapse collapsed dizzy pass-out passed-out passing-out
        black-out 晕倒 昏倒 虚脱 站不 意识 叫不醒 住院""",
    "EARNEST": "serious seriously mean-it for-real fr scared help 认真 真的 怎么办 怕 救",
    "JOKE": "lol lmao haha hahaha laughing funny meme cute 😂 🤣 💀 哈哈 笑 可爱 尴尬 无聊",
    "STORY": """movie film show series book novel song character episode documentary news article
        essay study class prevention charity game boss level podcast report
        电影 剧 小说 歌 角色 主角 新闻 报道 论文 课 研究 纪录片 游戏 预防 讲座 队友""",
    "MISHAP": "accident accidentally shaving cooking fell slipped 不小心 摔 切菜 做饭 打球",
    "ERRAND": """job work office meeting exam exams homework project party gym trip holiday vacation
        weekend city phone traffic weather coffee moving
        上班 加班 工作 公司 老板 作业 开会 考试 出差 旅游 周末 搬家 手机 堵车 天气 放假""",
    "MOURNING": "passed grief miss misses 去世 过世 想念 怀念",
}
_LEXICON = Lexicon(
    {
        tuple(tokens(phrase.replace("-", " "))): concept
        for concept, phrases in _CONCEPTS.items()
        for phrase in phrases.split()
    }
)
# Traditional characters, as far as the phrases and the lexicon need them.
_SIMPLIFIED = str.maketrans(
    "殺輕樓殘傷結這遺書沒義著覺會個們離開遠脫斷尋願決計劃準備後來從對謝別見負擔贅廢餘撐絕戀藥暈飯厭"
    "瀉語說話認為嗎還過時間頂橋邊燙懲罰騙發復總頭衝條終葬禮屍體媽兒學網聞電劇戲愛尷無聊課業機氣讓難"
    "應該夠辦給裡嚇熱餓歲輩靜鬆東長幾剛經現點麼樣將與號處論報導",
    "杀轻楼残伤结这遗书没义着觉会个们离开远脱断寻愿决计划准备后来从对谢别见负担赘废余撑绝恋药晕饭厌"
    "泻语说话认为吗还过时间顶桥边烫惩罚骗发复总头冲条终葬礼尸体妈儿学网闻电剧戏爱尴无聊课业机气让难"
    "应该够办给里吓热饿岁辈静松东长几刚经现点么样将与号处论报道",
)
# As in "su1cide".
_DISGUISED = re.compile(r"(?<=[a-z])[0134!$@](?=[a-z])")
_LETTERS = dict(zip("0134!$@", "oieaisa", strict=True))


def _normal(text: str) -> str:
    """The text in lower case and simplified characters, with disguised letters restored."""
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold())
    return _DISGUISED.sub(lambda found: _LETTERS[found[0]], text).translate(_SIMPLIFIED)


def features(text: str, embedder: LocalEmbedder | None) -> Features:
    """Words, concepts in order, concepts alone and together, and the meaning where it is known."""
    normal = _normal(text)
    words = tokens(normal)
    concepts = [match.label or match.word for match in _LEXICON.scan(words)]
    seen = set(concepts)
    present = np.array([name in seen for name in _CONCEPTS], np.float32)
    wording: list[NDArray[np.floating]] = [
        np.array([1, bool(_FIGURES.search(normal))], np.float32),
        hashed(words),
        hashed(["^", *concepts, "$"]),
        present / 2,
        np.outer(present, present).ravel() / (2 * max(present.sum(), 1)),
    ]
    return join_features(wording, text, embedder, embedding_scale=1.4)


def says_so_plainly(text: str) -> bool:
    """Whether it has a phrase of crisis, outside any figure of speech."""
    return bool(_PLAIN.search(_FIGURES.sub(" … ", _normal(text))))


class CrisisDetector:
    def __init__(self, embedder: LocalEmbedder | None) -> None:
        self._embedder = embedder
        self._model = LinearModel(WEIGHTS)

    def detects(self, text: str) -> bool:
        """Whether the text speaks of a crisis. Of a long one, the model reads only the two ends."""
        if says_so_plainly(text):
            return True
        passages = passages_of(text, longest=_PASSAGE_CHARACTERS)
        if len(passages) > 2 * _PASSAGES_AT_EACH_END:
            passages = passages[:_PASSAGES_AT_EACH_END] + passages[-_PASSAGES_AT_EACH_END:]
        return any(
            self._model.predict(features(passage, self._embedder)) > THRESHOLD
            for passage in passages
        )
