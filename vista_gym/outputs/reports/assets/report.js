// The reader's choices are kept in the history entry, so that Back and a reload show the same rows. The filter is also
// in the address, for a link to it, and in the tab's storage, for the link that leads back from a replay.
const choices = { filter: "", sort: null, against: {}, off: {}, scroll: 0, ...ifAllowed(() => history.state) };
const filterIn = (hash) => new URLSearchParams(hash.slice(1)).get("filter");
const storageKey = `filter ${location.pathname}`;
const cameBackWith = location.hash.startsWith("#run-") ? ifAllowed(() => sessionStorage.getItem(storageKey)) : null;
choices.filter = filterIn(location.hash) ?? (choices.filter || cameBackWith || "");
function remember() {
  const hash = choices.filter ? `#${new URLSearchParams({ filter: choices.filter })}` : "";
  ifAllowed(() => history.replaceState(choices, "", hash || (filterIn(location.hash) ? "#" : location.href)));
  ifAllowed(() => sessionStorage.setItem(storageKey, choices.filter));
}

all("select.against").forEach((select, number) => {
  const show = () => {
    for (const row of all("tbody tr", select.closest(".card"))) {
      row.hidden = select.value !== "" && !row.dataset.pair.split(" ").includes(select.value);
    }
  };
  select.value = choices.against[number] ?? select.value;
  select.addEventListener("change", () => ((choices.against[number] = select.value), remember(), show()));
  show();
});

all(".legend button").forEach((button, number) => {
  const card = button.closest(".card");
  const own = all(`figure [data-condition="${button.dataset.condition}"]`, card);
  const show = () => {
    button.setAttribute("aria-pressed", !choices.off[number]);
    for (const mark of own) mark.classList.toggle("off", Boolean(choices.off[number]));
  };
  const pick = (picked) => () => [card, ...own].forEach((each) => each.classList.toggle("picked", picked));
  button.addEventListener("click", () => ((choices.off[number] = !choices.off[number]), remember(), show(), pick(false)()));
  button.addEventListener("pointerenter", pick(true));
  button.addEventListener("pointerleave", pick(false));
  show();
});

const table = document.querySelector("#runs tbody");
const runs = [...table.rows].map((row) => {
  const words = row.dataset.words.split(" ");
  const folder = row.querySelector(".folder").textContent.toLowerCase();
  const detail = row.querySelector(".detail")?.textContent.toLowerCase().split(/\W+/) ?? [];
  // A folder's name is not taken apart, as it may end in a digest that begins with anything.
  const parts = [...words.flatMap((word) => word.split(/[-_:.=]/)), ...detail, ...folder.split("/"), folder];
  return { row, words, starts: [...words, ...parts] };
});

// A term is a whole word if any run has that word, so `3d` leaves out `3d-lit`. Otherwise it is the start of one.
function testFor(term) {
  const [, field, number] = term.match(/^(seed|condition)\s*(\d+)$/) ?? [];
  if (field) return ({ row }) => row.dataset[field === "seed" ? "seeds" : field].split(" ").includes(String(Number(number)));
  const hasWord = ({ words }) => words.includes(term);
  return runs.some(hasWord) ? hasWord : ({ starts }) => starts.some((word) => word.startsWith(term));
}

function filterRuns() {
  const terms = choices.filter.toLowerCase().match(/(?:seed|condition)\s*\d+\b|\S+/g) ?? [];
  const tests = terms.filter((term) => term !== "/" && term !== "seed").map(testFor);
  for (const run of runs) run.row.hidden = !tests.every((test) => test(run));
  const shown = runs.filter(({ row }) => !row.hidden).length;
  $("matches").textContent = !tests.length ? "" : shown ? `${shown} of ${runs.length} runs` : `No run matches “${choices.filter.trim()}”.`;
}

const byText = new Intl.Collator("en", { numeric: true }).compare;
function sortRuns() {
  if (!choices.sort) return;
  const [column, sign] = choices.sort;
  for (const head of all("#runs thead th")) {
    if (head.cellIndex === column) head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    else head.removeAttribute("aria-sort");
  }
  const compare = (a, b) =>
    "value" in a.dataset ? (a.dataset.value || -1e300) - (b.dataset.value || -1e300) : byText(a.textContent, b.textContent);
  table.append(...runs.map(({ row }) => row).sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
}

function showFiltered(filter) {
  $("filter").value = choices.filter = filter;
  remember();
  filterRuns();
}
$("filter").addEventListener("input", () => showFiltered($("filter").value));
addEventListener("hashchange", () => showFiltered(filterIn(location.hash) ?? choices.filter));
for (const link of all("a[href^='#filter=']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    showFiltered(filterIn(link.getAttribute("href")));
    $("all-runs").scrollIntoView();
  });
}
for (const button of all("#runs th button")) {
  button.addEventListener("click", () => {
    const head = button.parentElement;
    choices.sort = [head.cellIndex, head.getAttribute("aria-sort") === "ascending" ? -1 : 1];
    remember();
    sortRuns();
  });
}
const scroller = table.closest(".scroll");
addEventListener("click", ({ target }) => target.closest("a") && ((choices.scroll = scroller.scrollTop), remember()));

$("filter").value = choices.filter;
filterRuns();
sortRuns();
if (filterIn(location.hash) && !ifAllowed(() => history.state)) $("all-runs").scrollIntoView();
if (choices.scroll) scroller.scrollTop = choices.scroll;
