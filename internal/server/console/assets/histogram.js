"use strict";
// The histogram's axis and its brush. The server draws the bars.

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.target?.id === "histogram") detail.parameters.offset = -new Date().getTimezoneOffset();
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "histogram" && target.querySelector("#chart")) brushable(target.querySelector("#chart"));
});

function brushable(chart) {
  const [brush, reading, search] = ["brush", "reading", "search"].map((id) => document.getElementById(id));
  const counts = [...chart.querySelectorAll(".bar")].map((bar) => Number(bar.dataset.count));
  const seconds = Number(chart.dataset.seconds), day = 86400, hint = reading.textContent;
  const timeOf = (bar) => new Date((Number(chart.dataset.start) + bar * seconds) * 1000);
  const format = new Intl.DateTimeFormat(undefined, {
    hourCycle: "h23", ...(seconds * counts.length > 300 * day && { year: "numeric" }), ...(seconds >= 60 && { month: "short", day: "numeric" }),
    ...(seconds < day && { hour: "2-digit", minute: "2-digit" }), ...(seconds < 60 && { second: "2-digit" }),
  });

  new ResizeObserver(() => {
    const step = Math.ceil(counts.length / Math.max(2, Math.floor(chart.clientWidth / 120))), ticks = [];
    for (let bar = 0; ((counts.length - bar) / counts.length) * chart.clientWidth > 90; bar += step) {
      ticks.push(Object.assign(document.createElement("span"), { textContent: format.format(timeOf(bar)) }));
      ticks.at(-1).style.left = `${(100 * bar) / counts.length}%`;
    }
    chart.nextElementSibling?.replaceChildren(...ticks);
  }).observe(chart);

  // The brush runs from the anchor, if there is one, to the bar under the cursor.
  let anchor = null, cursor = counts.length - 1;
  const ends = () => [Math.min(anchor ?? cursor, cursor), Math.max(anchor ?? cursor, cursor) + 1];
  function moveTo(bar) {
    cursor = Math.max(0, Math.min(counts.length - 1, bar));
    const [from, to] = ends(), total = counts.slice(from, to).reduce((sum, count) => sum + count);
    brush.setAttribute("x", from);
    brush.setAttribute("width", to - from);
    reading.textContent = `${total.toLocaleString()} from ${format.format(timeOf(from))} to ${format.format(timeOf(to))}`;
  }
  function clear() {
    anchor = null;
    brush.setAttribute("width", 0);
    reading.textContent = hint;
  }
  function zoom() {
    const [since, until] = ends().map((bar) => timeOf(bar).toISOString().replace(".000", ""));
    search.q.value = `${search.dataset.timeless} since:${since} until:${until}`.trim();
    search.submit();
  }
  const barAt = (event) => Math.floor(((event.clientX - chart.getBoundingClientRect().left) / chart.clientWidth) * counts.length);

  chart.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    chart.setPointerCapture(event.pointerId);
    anchor = null;
    moveTo(barAt(event));
    anchor = cursor;
  });
  chart.addEventListener("pointermove", (event) => moveTo(barAt(event)));
  chart.addEventListener("pointerup", () => anchor !== null && zoom());
  for (const name of ["pointerleave", "pointercancel", "blur"]) chart.addEventListener(name, clear);
  chart.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -counts.length, End: counts.length }[event.key];
    if (event.key === "Enter") zoom();
    if (!move) return;
    event.preventDefault();
    anchor = event.shiftKey ? (anchor ?? cursor) : null;
    moveTo(cursor + move);
  });
}
