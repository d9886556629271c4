"""What makes a page hard to read, measured in the page."""

_BROKEN_WORDS = """() => {
    const [walker, found] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), []];
    while (walker.nextNode()) {
        for (const word of walker.currentNode.data.matchAll(/(?<![\\w])[A-Za-z]{2,16}(?![\\w])/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            const hidden = walker.currentNode.parentElement.closest(".lw-unseen");
            if (!hidden && new Set([...range.getClientRects()].map((box) => box.top)).size > 1) found.push(word[0]);
        }
    }
    return found;
}"""
_CUT_CHOICES = """() => [...document.querySelectorAll("select")].filter((select) => {
    const [pen, style] = [new OffscreenCanvas(1, 1).getContext("2d"), getComputedStyle(select)];
    pen.font = style.font;
    const room = select.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight) - 16;
    return select.checkVisibility() && pen.measureText(select.options[0]?.text ?? "").width > room;
}).map((select) => select.options[0].text)"""
_CONTRAST = """(elements) => elements.map((element) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const paint = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const layers = [];
    for (let at = element; at; at = at.parentElement) layers.unshift(getComputedStyle(at).backgroundColor);
    const [behind, text] = [layers.map(paint).at(-1), paint(getComputedStyle(element).color)];
    return Math.max(behind / text, text / behind);
})"""


def broken_words(page):
    """The ordinary words that are split over two lines."""
    return page.evaluate(_BROKEN_WORDS)


def cut_choices(page):
    """The first choices that do not fit their list's box."""
    return page.evaluate(_CUT_CHOICES)


def least_contrast(locator):
    """The lowest WCAG contrast ratio among these elements' texts."""
    return min(locator.evaluate_all(_CONTRAST))
