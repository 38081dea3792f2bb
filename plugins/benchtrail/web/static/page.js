"use strict";
// The views are complete without this script. It adds Airflow's theme, keys for the charts, and the file's table.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Airflow tells a frame nothing of its theme, but shares its origin.
function followAirflowsTheme() {
  const airflow = window.frameElement?.ownerDocument.documentElement;
  if (!airflow) return;
  const follow = () => (document.documentElement.dataset.theme = airflow.classList.contains("dark") ? "dark" : "light");
  const observer = new MutationObserver(follow);
  observer.observe(airflow, { attributeFilter: ["class"] });
  addEventListener("pagehide", () => observer.disconnect());
  follow();
}

function setUpMenus() {
  const address = document.querySelector("#share input");
  if (!address) return;
  address.value = new URL(address.value, location).href;
  address.closest("details").addEventListener("toggle", (event) => event.target.open && address.select());
  const sandbox = window.frameElement?.sandbox;
  if (sandbox?.length && !sandbox.contains("allow-downloads")) {
    all("#downloads a, #downloads p").forEach((part) => (part.id === "no-downloads" ? (part.hidden = false) : part.remove()));
  }
  addEventListener("click", (event) => all(".menu[open]").forEach((menu) => (menu.open = menu.contains(event.target))));
  addEventListener("keydown", (event) => {
    for (const menu of event.key === "Escape" ? all(".menu[open]") : []) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  });
}

// A chart is one tab stop. Its caption reads out the point that has the pointer or the focus.
function setUpChart(chart) {
  const caption = chart.parentElement.querySelector("figcaption");
  const resting = [...caption.childNodes];
  const read = (point) => {
    caption.replaceChildren(...(point ? [point.getAttribute("aria-label")] : resting));
    caption.classList.toggle("reading", Boolean(point));
  };
  for (const type of ["pointerover", "focusin"]) {
    chart.parentElement.addEventListener(type, (event) => read(event.target.closest(".point")));
  }
  for (const type of ["pointerleave", "focusout"]) chart.parentElement.addEventListener(type, () => read(null));
  chart.addEventListener("keydown", (event) => {
    const points = all(".point", chart);
    const at = points.indexOf(event.target);
    const next = points[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: points.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });
}

// The server says what a view waits for: an index, first results, or the end of a DAG run.
async function reloadWhenOver() {
  const isBusy = document.hidden || all(".decide [name=reason]").some((input) => input.value);
  const answer = isBusy ? null : await fetch(location.href).catch(() => null);
  if (answer && answer.headers.get("Benchtrail-Awaits") !== document.body.dataset.awaits) location.reload();
  else setTimeout(reloadWhenOver, 3000);
}

// The file has no server to filter and sort its table.
function setUpFileTable(table) {
  const rows = all("tbody tr[data-verdict]", table);
  const search = document.querySelector("[type=search]");
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const verdict = document.querySelector(".chips [aria-current]").dataset.verdict;
    for (const row of rows) {
      const title = ` ${row.dataset.title.toLowerCase()} `;
      const has = (word) => title.includes(/=./.test(word) ? ` ${word} ` : word); // tp=1 is not tp=16
      row.hidden = !["", row.dataset.verdict].includes(verdict) || !words.every(has);
    }
  };
  search.addEventListener("input", filter);
  search.form.addEventListener("submit", (event) => event.preventDefault());
  for (const chip of all(".chips a")) {
    chip.addEventListener("click", (event) => {
      event.preventDefault();
      all(".chips a").forEach((other) => (other.ariaCurrent = other === chip ? "true" : null));
      filter();
    });
  }
  for (const heading of all("th:has([data-sort])", table)) {
    heading.addEventListener("click", () => {
      const before = heading.ariaSort ?? (heading.matches(".number") ? "ascending" : "descending");
      const sign = before === "ascending" ? -1 : 1;
      all("th", table).forEach((other) => (other.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const attribute = `data-by-${heading.firstElementChild.dataset.sort}`;
      const order = (a, b) => (heading.cellIndex ? a - b : a.localeCompare(b, "en", { numeric: true }));
      rows.sort((...pair) => {
        const [a, b] = pair.map((row) => (heading.cellIndex ? row.getAttribute(attribute) : row.cells[0].textContent));
        return a === null || b === null ? (a === null) - (b === null) : sign * order(a, b);
      });
      table.tBodies[0].append(...rows);
    });
  }
}

function markFilesTab() {
  const tabs = all("header nav a");
  tabs.forEach((tab) => (tab.ariaCurrent = tab.hash === (location.hash || tabs[0].hash) ? "page" : null));
}

followAirflowsTheme();
// Back may restore a page from memory, with a decision on it that has since been taken back.
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("DOMContentLoaded", () => {
  setUpMenus();
  all(".chart").forEach(setUpChart);
  if (document.body.dataset.awaits) setTimeout(reloadWhenOver, 2000);
  if (document.body.matches(".file")) {
    all("#series-table").forEach(setUpFileTable);
    addEventListener("hashchange", markFilesTab);
    markFilesTab();
  }
});
