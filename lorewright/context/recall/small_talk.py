"""Recognising a sentence that is about nothing: a greeting, an assent, thanks or a stock gesture."""

import re
from functools import cache

from lorewright.books.excerpts import COMMON_WORDS
from lorewright.text.terms import term_set, words

_LONGEST = 12
"""In words. A longer sentence is about something, even if each of its words is common."""

_BY_LANGUAGE = {
    "english": """afternoon agree ah aha alright awesome aye bit breath bye carry cheers chuckle continue cool course
        day dear deep dream evening exactly farewell fine gently goodbye goodnight great grin ha haha hello hey hi hm
        hmm huh indeed later laugh listen lol mhm mm moment morning nah next nice no nod nope night oh ok perhaps please
        quietly shake head shrug sigh silence silently sleep slightly slowly smile softly soon sorry sound sweet thanks
        tight tomorrow uh um understand understood wait welcome wow yawn yep yup""",
    "german": """abend ach alles also auch bis bitte bald dank danke dann dir doch gern genau gut hallo ja klar kopf
        lache lächle lächelt langsam los mach mir morgen na nacht natürlich nein nicht nicke nickt ordnung schlaf schon
        schön schultern schüttle sehr seufze später stimmt tag tschüss verstehe vielen vielleicht weiter wiedersehen
        zucke""",
    "french": """accord acquiesce allez aussi beaucoup bien bientôt bon bonjour bonne bonsoir compris continue demain
        désolé dors doucement épaules hausse hoche merci ne non nuit oui pas plaît revoir rien ris salut soupire souris
        sûr tête toi très va vas ça""",
    "spanish": """acuerdo adiós asiento asiente bien buenas bueno buenos cabeza claro continúa días encojo entiendo
        favor gracias hasta hola hombros luego mañana muchas muy nada noches río sí siento sigue sonrío suspiro también
        tardes vale""",
    "portuguese": """aceno adeus amanhã assinto até bem boa bom cabeça certo claro continua desculpa dia entendi favor
        logo muito não noite obrigada obrigado oi olá ombros sim sorrio suspiro tá tarde tchau tudo""",
    "italian": """accordo annuisco annuisce arrivederci bene buona buonanotte buonasera buongiorno capisco certo ciao
        continua d domani favore grazie mille notte prego presto scusa sì sorrido sospiro spalle va""",
    "dutch": """alsjeblieft bedankt dag dank doei goed goedemorgen goedenacht goedenavond glimlach hallo hoi ja knik
        morgen nee oké prima slaap lekker tot verder welterusten ziens zucht""",
    "swedish": "bra då fortsätt god godnatt gott hej ja javisst kväll ler morgon natt nej nickar okej sov suckar tack",
}
_IN_OTHER_LANGUAGES = """
    ага вздыхаю вечер да давай дальше день до добрый доброе доброй завтра здравствуй здравствуйте киваю кивает конечно
    ладно не нет ночи ну ок плечами пожалуйста пожимаю пока понятно привет продолжай свидания спасибо спокойной тебе
    тоже угу улыбаюсь утро хорошо  добре добраніч дякую надобраніч привіт так ні
    cześć dobra dobranoc dobry dobrze dziękuję dzięki dzień głową kiwam nie tak uśmiecham się
    ahoj ano děkuji dobrou dobře noc  hei hyvä hyvää joo kiitos kyllä nyökkään yötä  nat takk nei
    evet geceler günaydın hayır iyi merhaba peki tamam teşekkürler başımı sallıyorum
    bine bună da mulțumesc noapte  éjszakát éjt igen jó köszönöm rendben szia
    baik kasih malam mengangguk pagi selamat terima tidak ya aku  chào cảm ơn ngủ ngon chúc vâng
    γεια εντάξει ευχαριστώ καλά καλημέρα καληνύχτα ναι όχι  טוב כן לא לילה בסדר שלום תודה
    تصبح على خير ليلة سعيدة حسنا حسنًا شكرا شكرًا لا مرحبا نعم  अच्छा ठीक है धन्यवाद नमस्ते नहीं रात्रि शुभ हाँ
"""
_WITHOUT_SPACES = """
    おやすみなさい おやすみ お休みなさい お休み おはようございます おはよう こんにちは こんばんは さようなら またね
    また明日 ありがとうございます ありがとう わかりました 分かりました わかった 分かった 了解 はい いいえ うん ええ
    そうですね そうだね そうか なるほど オーケー ごめん 続けて うなずいた うなずく うなずきます 頷いた 頷く 頷きます
    微笑んだ 微笑む 私は 僕は 俺は じゃあ です ね よ
    晚安 早安 早上好 晚上好 你好 再见 再見 明天见 明天見 谢谢 謝謝 好的 好吧 是的 知道了 明白了 没问题 沒問題 继续 繼續
    点了点头 點了點頭 点点头 點點頭 点头 點頭 笑了笑 微笑 嗯 哦 好 对 對 行 我 你 了 啊 吧
    안녕히 안녕하세요 안녕 주무세요 잘자요 잘자
    잘 자요 자 알겠어요 알겠어 알았어 고마워요 고마워 감사합니다 그래 좋아 네 응
    나는 고개를 끄덕인다 끄덕였다 미소 짓는다
    ราตรีสวัสดิ์ สวัสดี ขอบคุณ โอเค ฝันดี ใช่ ครับ ค่ะ นะ
"""
_PHRASES = re.compile("(?:{})+".format("|".join(sorted(_WITHOUT_SPACES.split(), key=len, reverse=True))))


def is_small_talk(sentence: str, names: str = "") -> bool:
    """Whether the sentence has only stock words and `names`. It may be in another language than its chat."""
    if len(said := words(sentence)) > _LONGEST:
        return False
    rest = " ".join(word for word in said if not _PHRASES.fullmatch(word))
    return any(term_set(rest, each) - term_set(names, each) <= stock_terms(each) for each in _BY_LANGUAGE)


@cache
def stock_terms(language: str) -> frozenset[str]:
    everywhere = f"{_BY_LANGUAGE['english']} {_IN_OTHER_LANGUAGES}"
    common = " ".join(COMMON_WORDS) if language == "english" else ""
    return term_set(f"{_BY_LANGUAGE[language]} {everywhere} {common}", language)
