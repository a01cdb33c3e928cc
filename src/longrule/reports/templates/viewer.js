"use strict";
// Models' and users' words reach the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const viewers = new Map();
const PAGE = 10;
const FILTERS = ["task", "question", "length", "outcome", "mode"];

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const spelled = (value) => (Array.isArray(value) ? value.map(spelled) : data.texts[value]);
const counted = (number) => number.toLocaleString("en");
const quoted = (word) => (/^[\w@=.+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const entry = (term, className, ...children) => [make("dt", "", term), make("dd", className, ...children)];

// The words between those that both replies begin with and those that both end with.
function marked(text, other) {
  const [ours, theirs] = [text, other].map((each) => each.split(/(\s+)/));
  const most = Math.min(ours.length, theirs.length);
  let start = 0, end = 0;
  while (start < most && ours[start] === theirs[start]) start++;
  while (end < most - start && ours.at(-1 - end) === theirs.at(-1 - end)) end++;
  const part = (from, to) => ours.slice(from, to).join("");
  return [part(0, start), make("u", "", part(start, ours.length - end)), part(ours.length - end)];
}

function reply([label, verdict, text, thinking, why], other) {
  const list = make("dl");
  if (thinking) list.append(...entry("Thinking", "context", `…${thinking}`));
  if (text) list.append(...entry("Reply", "reply", ...(other ? marked(text, other[2]) : [text])));
  else list.append(...entry("Reply", "caption", "(empty)"));
  list.append(...entry("Why", "why", why));
  return other ? make("div", "", make("h4", "", make("bdi", "", label), `: ${verdict}`), list) : list;
}

function card(group, place, commands) {
  const index = group.indices[place];
  const title = make("h3", "", [group.outcome, group.mode].filter(Boolean).join(": "));
  const what = group.question ? `Question #${group.question}` : group.task;
  const where = make("p", "caption", `${what} ${group.length ? "at" : "with"} ${group.size}, sample ${index}`);
  const article = make("article", "", title, where);
  if (place < group.cards.length) {
    const [depth, question, around, expected, answers, sides] = spelled(group.cards[place]);
    const list = make("dl");
    if (depth) where.append(`, ${depth}`);
    if (!sides[1]) where.append(`, ${sides[0][1]}`);
    if (question) list.append(...entry("Asked", "", question));
    if (around.length) {
      list.append(...entry("Context", "context", `…${around[0]}`, make("mark", "", around[1]), `${around[2]}…`));
    }
    if (answers.length) list.append(...entry(expected, "", ...answers.flatMap((text) => [make("code", "", text), " "])));
    const replies = sides.map((side, at) => reply(side, sides[1 - at]));
    article.append(list, sides[1] ? make("div", "pair", ...replies) : replies[0]);
    if (sides[1]) article.className = "both";
  } else {
    article.append(make("p", "left-out", "Its text is left out, to keep this page small."));
  }
  for (const command of group.length ? commands : []) {
    article.append(make("p", "command", `${command} --task ${quoted(group.task)} --length ${group.length} --index ${index}`));
  }
  return article;
}

// The outcomes in their order, and within each, one sample of every group in turn. Those without text come last,
// and before them those without documents, where a miss is no fault.
function inTurns(groups) {
  const outcomes = [...new Set(groups.map((group) => group.outcome))];
  const rows = groups.flatMap((group) => {
    const rank = outcomes.indexOf(group.outcome);
    return group.indices.map((_, place) => ({ group, place, rank, bare: place >= group.cards.length }));
  });
  return rows.sort((a, b) => a.bare - b.bare || !a.group.length - !b.group.length || a.rank - b.rank || a.place - b.place);
}

for (const root of document.querySelectorAll(".viewer")) {
  const { groups, commands, questions } = data.viewers[root.id];
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const fits = (group, wanted) => FILTERS.every((name) => !wanted[name] || wanted[name] === String(group[name]));
  let rows = [], start = 0, origin;

  function turn(to) {
    start = to;
    const shown = rows.slice(start, start + PAGE);
    const bare = rows.filter((row) => row.bare).length;
    const where = commands.length ? "each has the command that prints it" : "the run's own files have it";
    part("count").textContent =
      (rows.length ? `Samples ${counted(start + 1)} to ${counted(start + shown.length)} of ${counted(rows.length)}.` : "No sample fits these filters.") +
      (bare ? ` The text of the last ${counted(bare)} is left out, to keep this page small: ${where}.` : "");
    part("cards").replaceChildren(...shown.map((row) => card(row.group, row.place, commands)));
    part("pages").hidden = rows.length <= PAGE;
    part("page").max = Math.ceil(rows.length / PAGE);
    part("page").value = start / PAGE + 1;
    part("last").textContent = counted(Math.ceil(rows.length / PAGE));
    part("back").disabled = !start;
    part("next").disabled = start + PAGE >= rows.length;
  }

  function filter() {
    const chosen = Object.fromEntries(FILTERS.map((name) => [name, part(name).value]));
    for (const name of FILTERS) {
      const sizes = new Map(), others = { ...chosen, [name]: "" };
      for (const group of groups.filter((each) => fits(each, others))) {
        sizes.set(String(group[name]), (sizes.get(String(group[name])) ?? 0) + group.indices.length);
      }
      for (const option of [...part(name).options].slice(1)) {
        option.textContent = `${option.dataset.name} (${counted(sizes.get(option.value) ?? 0)})`;
      }
    }
    rows = inTurns(groups.filter((group) => fits(group, chosen)));
    turn(0);
  }

  function arrive() {
    root.scrollIntoView();
    part("count").focus({ preventScroll: true });
  }

  for (const name of FILTERS) {
    const title = { length: (group) => group.size, question: (group) => questions[group.question] }[name];
    const sorted = title ? [...groups].sort((a, b) => a[name] - b[name]) : groups;
    const names = new Map(sorted.map((group) => [String(group[name]), title ? title(group) : group[name]]));
    names.delete("");
    for (const [value, text] of names) {
      const option = new Option(text, value);
      option.dataset.name = text;
      part(name).append(option);
    }
    part(name).parentElement.hidden = !names.size;
    part(name).addEventListener("change", filter);
  }
  part("back").addEventListener("click", () => (turn(start - PAGE), arrive()));
  part("next").addEventListener("click", () => (turn(start + PAGE), arrive()));
  part("page").addEventListener("change", ({ target }) => {
    turn(PAGE * (Math.min(Math.max(Math.round(target.value) || 1, 1), target.max) - 1));
    arrive();
  });
  part("return").addEventListener("click", () => origin.focus());
  root.hidden = false;
  filter();

  viewers.set(root.id, {
    holds: (wanted) => groups.some((group) => fits(group, wanted)),
    open(cell) {
      origin = cell;
      part("return").hidden = false;
      for (const name of FILTERS) part(name).value = cell.dataset[name] ?? "";
      filter();
      arrive();
    },
  });
}
