"use strict";
// What every page needs. Text from the server goes into the page only as the server's markup or as textContent.

const clock = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

// localize shows times in the reader's zone. The exact time stays in the tooltip.
function localize(root) {
  for (const time of root.querySelectorAll("time:not([title])")) {
    const at = new Date(time.dateTime);
    time.title = time.dateTime;
    if (!isNaN(at)) time.textContent = clock.format(at);
  }
}

localize(document);
document.addEventListener("htmx:afterSwap", ({ target }) => {
  localize(document);
  if (target.id === "main") {
    target.focus();
    scrollTo(0, 0);
  }
});
document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

// A second click must not make a second key or hold.
document.addEventListener("htmx:confirm", (event) => {
  if (event.detail.verb === "post" && event.target.classList.contains("htmx-request")) event.preventDefault();
});
document.addEventListener("htmx:beforeRequest", () => (document.getElementById("offline").hidden = true));
document.addEventListener("htmx:sendError", () => (document.getElementById("offline").hidden = false));

// A preview is of what the form said when it was asked for.
document.addEventListener("input", ({ target }) => target.form?.nextElementSibling?.querySelector(".preview")?.remove());

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target) || target.closest("button")) menu.open = false;
  }
  if (target.matches("[data-save]")) {
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([target.dataset.save])), download: target.dataset.name }).click();
  }
  if (target.matches("[data-copy]")) {
    const secret = target.previousElementSibling;
    getSelection().selectAllChildren(secret);
    await navigator.clipboard?.writeText(secret.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && document.querySelector(".menu[open]")?.removeAttribute("open"));

// Back must not bring an erased person, or a page from before signing out, out of the browser's memory.
addEventListener("pageshow", (event) => event.persisted && location.reload());
