// Fetches the page again and again, and changes only the nodes that differ. The others stay in place, and so keep
// the reader's focus, selection, scrolling and opened tables.

// In milliseconds: the least time between updates, the wait for a reply before the warning, and before asking anew.
const [INTERVAL, PATIENCE, LIMIT] = [2000, 4000, 60000];
const main = document.querySelector("main");
const lost = document.getElementById("lost");
// The page stays with the first sweep that it shows.
let source = main.dataset.source;
let answered = new Date();
let timer = null;

const keyOf = (node) => node.id || node.dataset?.key;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return patchText(old, fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Replacing all of a text would drop a selection within it, so the longest common subsequence of words is left alone.
function patchText(node, text) {
  const [was, is] = [node.data, text].map((each) => each.match(/\w+|\W/g) ?? []);
  const common = Array.from({ length: was.length + 1 }, () => new Uint32Array(is.length + 1));
  for (let i = was.length - 1; i >= 0; i--) {
    for (let j = is.length - 1; j >= 0; j--) {
      const without = Math.max(common[i + 1][j], common[i][j + 1]);
      common[i][j] = was[i] === is[j] ? common[i + 1][j + 1] + is[j].length : without;
    }
  }
  for (let [i, j, offset] = [0, 0, 0]; i < was.length || j < is.length; ) {
    if (was[i] === is[j]) {
      offset += is[j++].length;
      i++;
    } else if (j === is.length || (i < was.length && common[i + 1][j] >= common[i][j + 1])) {
      node.deleteData(offset, was[i++].length);
    } else {
      node.insertData(offset, is[j]);
      offset += is[j++].length;
    }
  }
}

// A node with a key is matched by it, and any other by its kind and place. None is moved: that would drop the focus.
function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const child of [...old.children]) if (keyOf(child) && !keys.has(keyOf(child))) child.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    const match = partner(node, next);
    if (!match) {
      old.insertBefore(node, next);
      continue;
    }
    removeBetween(next, match);
    next = match.nextSibling;
    patch(match, node);
  }
  removeBetween(next, null);
}

function partner(node, first) {
  const key = keyOf(node);
  for (let other = first; other && (key || !keyOf(other)); other = other.nextSibling) {
    if (other.nodeName === node.nodeName && keyOf(other) === key) return other;
  }
  return null;
}

function removeBetween(first, end) {
  for (let node = first; node !== end; ) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

function warn() {
  lost.querySelector("time").textContent = answered.toLocaleString();
  lost.hidden = false;
}

// Returns the milliseconds of work that it took, here and on the server. A stalled connection is no work.
async function update() {
  const reply = await fetch(source ?? "/", { signal: AbortSignal.timeout(LIMIT) });
  if (!reply.ok) throw new Error(reply.statusText);
  const text = await reply.text();
  const started = performance.now();
  const page = new DOMParser().parseFromString(text, "text/html");
  const fresh = page.querySelector("main");
  source ??= fresh.dataset.source;
  patch(main, fresh);
  document.title = page.title;
  return performance.now() - started + Number(reply.headers.get("Server-Timing")?.split("dur=")[1] ?? 0);
}

async function poll() {
  clearTimeout(timer);
  timer = null;
  let work = 0;
  if (!document.hidden) {
    const warning = setTimeout(warn, PATIENCE);
    try {
      work = await update();
      [answered, lost.hidden] = [new Date(), true];
    } catch {
      warn();
    }
    clearTimeout(warning);
  }
  timer = setTimeout(poll, Math.max(INTERVAL, 10 * work));
}

document.addEventListener("visibilitychange", () => timer !== null && poll());
timer = setTimeout(poll, 1000);
