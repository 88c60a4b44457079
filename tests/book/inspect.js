// Run in a loaded page, this returns its faults of typesetting, images and width.
() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (node) => node.textContent.trim().slice(0, 80);

  // Bad TeX raises no warning in the build, and MathJax hides some of it: an unknown
  // command turns red, and a formula with an unbalanced brace is left as it was.
  const untypeset = all(".math").filter((m) => !m.querySelector("mjx-container"));
  const badTex = all('mjx-merror, mjx-mtext[style*="red"]');
  const prose = all("article *:not(pre, pre *, code, code *, script, style, .math)")
    .flatMap((node) => [...node.childNodes])
    .filter((node) => node.nodeType === Node.TEXT_NODE);
  const dollars = prose.filter((node) => /\$.+\$/s.test(node.data));
  // Python formats a missing number without complaint, and pandas skips it in a check.
  const missing = prose.filter((node) => /\bnan\b/.test(node.data));

  // The theme lets the whole article scroll sideways, which hides a wide element from
  // the page's own width. Only a scroll box that holds less than the article counts.
  const screen = document.documentElement.clientWidth;
  const tooWide = (node) => {
    const style = getComputedStyle(node);
    if (style.display === "none" || style.visibility === "hidden") return [];
    const { left, right, width } = node.getBoundingClientRect();
    if (width === 1) return []; // text for screen readers alone
    const scrolls = ["auto", "scroll"].includes(style.overflowX);
    const ownBox = scrolls && !node.matches("article, :has(article)");
    const inner = ownBox ? [] : [...node.children].flatMap(tooWide);
    if (inner.length) return inner;
    const reach = ownBox ? right : Math.max(right, left + node.scrollWidth);
    return reach > screen + 1 ? [node.closest(".math") ?? node] : [];
  };
  const wide = [...new Set(tooWide(document.documentElement))];

  const unnamed = all("article img").filter((i) => !i.alt || i.alt.includes("_images/"));
  const broken = all("img").filter((i) => !i.naturalWidth);
  return [
    ...untypeset.map((m) => `not typeset: ${text(m)}`),
    ...badTex.map((m) => `bad TeX: ${text(m.closest("mjx-container"))}`),
    ...dollars.map((node) => `raw TeX: ${text(node)}`),
    ...missing.map((node) => `missing number: ${text(node)}`),
    ...broken.map((i) => `broken image: ${i.src.slice(0, 200)}`),
    ...unnamed.map((i) => `no alt text: ${i.src.slice(0, 200)}`),
    ...wide.map((node) => `wider than the screen: <${node.localName}> ${text(node)}`),
  ];
}
