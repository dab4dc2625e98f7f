import { pressByKey } from "../keys.js";
import { pickClass } from "./classpicker.js";
import { countChosen, onClick } from "./controls.js";
import { estimate } from "./estimates.js";
import { submit } from "./forms.js";
import { keepLive } from "./live.js";
import { showWaitingToast } from "./toast.js";
import { takeFiles } from "./upload.js";

function enhance() {
  document.querySelectorAll("[data-classes]:not([role])").forEach(pickClass);
  document.querySelectorAll(".choosing").forEach(countChosen);
  estimate();
}

keepLive();
enhance();
showWaitingToast();
document.querySelectorAll("[data-upload]").forEach(takeFiles);
document.addEventListener("refreshed", enhance);
document.addEventListener("input", estimate);
document.addEventListener("submit", submit);
document.addEventListener("click", onClick);
document.addEventListener("keydown", pressByKey);
// A file that misses its target must not replace the page.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
// The back button would otherwise bring back a page whose form is still waiting for its reply.
addEventListener("pageshow", (event) => event.persisted && location.reload());
