// Fetches the page again and again, and replaces the parts that have changed. What the reader has opened stays open.
const shown = new Map();

function update(page) {
  document.title = page.title;
  const parts = [...page.querySelectorAll("main > *")];
  const main = document.querySelector("main");
  if (parts.length !== main.children.length) {
    shown.clear();
    main.replaceChildren(...parts);
    return;
  }
  for (const part of parts) {
    const old = document.getElementById(part.id);
    if (shown.get(part.id) === part.outerHTML) continue;
    shown.set(part.id, part.outerHTML);
    const [opened, scrolled] = ["details", ".scroll"].map((selector) => [...old.querySelectorAll(selector)]);
    const offsets = scrolled.map((box) => [box.scrollLeft, box.scrollTop]);
    part.querySelectorAll("details").forEach((box, n) => (box.open = opened[n]?.open ?? box.open));
    old.replaceWith(part);
    part.querySelectorAll(".scroll").forEach((box, n) => box.scrollTo(...(offsets[n] ?? [0, 0])));
  }
}

async function poll() {
  const started = performance.now();
  const lost = document.getElementById("lost");
  try {
    if (!document.hidden) {
      const reply = await fetch("/");
      if (!reply.ok) throw new Error(reply.statusText);
      update(new DOMParser().parseFromString(await reply.text(), "text/html"));
      lost.hidden = true;
    }
  } catch {
    lost.hidden = false;
  }
  setTimeout(poll, Math.max(2000, 10 * (performance.now() - started)));
}

setTimeout(poll, 1000);
