"use strict";
// The events page: suggestions, the event beside the list, keys, and the live tail.

function setParameter(name, value) {
  const url = new URL(location);
  value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  history.replaceState(null, "", url);
}

function suggest(input, list) {
  const personal = !("pseudonyms" in input.dataset);
  const who = personal ? "address, id or subject id" : "id or subject id";
  const fields = [
    ["action:", "such as member.*"], ["actor:", who], ["target:", who], ["person:", "anywhere in the event"], ["outcome:", "such as failure"],
    ["since:", "a period or a date"], ["until:", "a period or a date"], ["source:", "the system that sent it"], ["data.", "a path, such as data.to:admin"],
    ["id:", "the event's own"], ["stream:", "a stream's name"], ...(personal ? [["context.", "a path, such as context.ip:203.0.113.7"]] : []),
  ];
  const quoted = (value) => (/[\s"*,\\]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value);
  const times = ["1h", "24h", "7d", "30d", new Date().toISOString().slice(0, 10)];
  let chosen = -1;

  const wordBeforeCaret = () => /(?:^|\s)-?(\S*)$/.exec(input.value.slice(0, input.selectionStart))[1];
  function candidates(word) {
    const actions = [...document.querySelectorAll("#actions option")].map((option) => [`action:${quoted(option.value)} `, option.text]);
    const values = [...actions, ["outcome:success ", ""], ["outcome:failure ", ""], ...times.flatMap((time) => [[`since:${time} `, ""], [`until:${time} `, ""]])];
    const [field, typed] = word.split(/:(.*)/);
    if (typed !== undefined) return values.filter(([text]) => text.startsWith(field + ":") && text.slice(field.length).includes(typed) && text.trim() !== word);
    return [...fields.filter(([text]) => text.startsWith(word)), ...actions.filter(([text]) => word && text.slice("action:".length).includes(word))];
  }
  function choose(index) {
    chosen = index;
    [...list.children].forEach((item, i) => (item.ariaSelected = i === index));
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }
  function show(items) {
    list.replaceChildren(...items.slice(0, 12).map(([text, hint], i) => {
      const item = Object.assign(document.createElement("li"), { id: `suggestion-${i}`, role: "option" });
      item.append(Object.assign(document.createElement("code"), { textContent: text }), Object.assign(document.createElement("small"), { textContent: hint }));
      return item;
    }));
    list.hidden = items.length === 0;
    input.ariaExpanded = !list.hidden;
    choose(-1);
  }
  const refresh = () => show(candidates(wordBeforeCaret()));
  function accept(item) {
    input.setRangeText(item.firstChild.textContent, input.selectionStart - wordBeforeCaret().length, input.selectionStart, "end");
    input.value.endsWith(" ") ? show([]) : refresh();
  }

  input.addEventListener("input", refresh);
  input.addEventListener("focus", refresh);
  input.addEventListener("blur", () => show([]));
  list.addEventListener("mousedown", (event) => {
    event.preventDefault(); // keeps the caret in the box
    if (event.target.closest("li")) accept(event.target.closest("li"));
  });
  input.addEventListener("keydown", (event) => {
    const count = list.children.length;
    if (event.key === "ArrowDown") count ? choose((chosen + 1) % count) : refresh();
    else if (event.key === "ArrowUp" && count) choose((Math.max(chosen, 0) + count - 1) % count);
    else if ((event.key === "Enter" || event.key === "Tab") && chosen >= 0) accept(list.children[chosen]);
    else if (event.key === "Escape") count ? show([]) : input.blur();
    else return;
    event.preventDefault();
  });
}

function openEvents(rows, drawer) {
  const detail = document.getElementById("detail");
  const all = () => [...rows.querySelectorAll("[data-seq]")];
  const shown = () => rows.querySelector(`[data-seq="${detail.dataset.shows}"]`);
  function open(seq) {
    htmx.trigger(detail, "htmx:abort"); // or the last event's answer would show under this one's URL
    detail.replaceChildren(Object.assign(document.createElement("p"), { className: "loading", textContent: "Opening" }));
    detail.dataset.shows = seq;
    if (!drawer.open) {
      drawer.showModal();
      drawer.querySelector("[name=close]").focus();
    }
    setParameter("event", seq);
    htmx.ajax("GET", drawer.dataset.events.replace(/\/SEQ(?=\?|$)/, `/${seq}`), { source: detail, target: detail }).catch(() => {}); // the page says when it is offline
  }
  function openNext(step) {
    const next = shown() && all()[all().indexOf(shown()) + step];
    next?.scrollIntoView({ block: "nearest" }); // which also asks for older ones
    if (next) open(next.dataset.seq);
  }
  rows.addEventListener("click", (event) => {
    const row = event.target.closest("[data-seq]");
    if (!row || event.target.closest("a[href]:not(.open)") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(row.dataset.seq);
  });
  drawer.addEventListener("click", ({ target }) => {
    if (target === drawer) drawer.close();
    else if (target.closest("[data-step]")) openNext(Number(target.closest("[data-step]").dataset.step));
  });
  drawer.addEventListener("close", () => {
    if (drawer.open) return;
    setParameter("event", "");
    shown()?.querySelector(".open").focus({ preventScroll: true });
  });
  if (drawer.dataset.open) open(drawer.dataset.open);

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#q")) return;
    const row = event.target.closest("[data-seq]");
    const step = { j: 1, k: -1, ...(row && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
    if (step && drawer.open) openNext(step);
    else if (step) all()[row ? all().indexOf(row) + step : 0]?.querySelector(".open").focus();
    else if (event.key === "/" && !drawer.open) {
      document.getElementById("q").focus();
      document.getElementById("q").select();
    } else return;
    event.preventDefault();
  });
}

function follow(button, rows) {
  const mostRows = 1000, problem = document.getElementById("tail-problem");
  let source, recount;
  function stop(why) {
    source?.close();
    source = null;
    button.ariaPressed = false;
    problem.hidden = !(problem.textContent = why ?? "");
    setParameter("live", "");
  }
  function add(message) {
    button.dataset.after = message.lastEventId;
    rows.insertAdjacentHTML("afterbegin", JSON.parse(message.data));
    rows.firstElementChild.classList.add("arrived");
    localize(rows.firstElementChild);
    document.getElementById("none")?.remove();
    if (rows.querySelector(`.arrived:nth-child(${mostRows})`)) return location.reload(); // which starts from a short list again
    recount ??= setTimeout(() => {
      recount = null;
      document.getElementById("histogram")?.dispatchEvent(new Event("recount"));
    }, 5000);
  }
  function start() {
    stop();
    const url = new URL(button.dataset.tail, location);
    url.searchParams.set("after", button.dataset.after);
    source = new EventSource(url);
    source.onopen = () => (problem.hidden = true);
    source.onmessage = add;
    source.onerror = () => {
      if (source.readyState === EventSource.CLOSED) return stop("The live tail has stopped. Reload the page to go on.");
      Object.assign(problem, { hidden: false, textContent: "The connection was lost. Trying again; no event will be missed." });
    };
    source.addEventListener("problem", (message) => stop(`The live tail has stopped: ${JSON.parse(message.data).detail}. Reload the page to go on.`));
    source.addEventListener("fault", (message) => Object.assign(problem, { hidden: false, textContent: `Left out: ${JSON.parse(message.data).problem}. Verify the log.` }));
    button.ariaPressed = true;
    setParameter("live", "1");
  }
  button.addEventListener("click", () => (source ? stop() : start()));
  if (new URL(location).searchParams.has("live")) start();
}

{
  const [search, rows] = ["search", "rows"].map((id) => document.getElementById(id));
  if (search) {
    suggest(search.q, document.getElementById("suggestions"));
    search.reads?.addEventListener("change", () => search.submit());
  }
  if (rows) {
    const zone = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" }).formatToParts().find((part) => part.type === "timeZoneName");
    document.getElementById("zone").textContent = `(${zone.value})`;
    openEvents(rows, document.getElementById("drawer"));
    follow(document.getElementById("live"), rows);
  }
}
