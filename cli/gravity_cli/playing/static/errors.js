// The one place for errors: above the prompt, or in the dialog that is open.

import { byId, on } from "./common.js";

const box = byId("error");

export function showError({ message, detail }) {
  byId("error-text").textContent = message;
  byId("error-detail").textContent = detail ?? "";
  Object.assign(byId("error-more"), { hidden: !detail, open: false });
  const footer = document.querySelector("dialog[open] footer");
  if (footer) footer.before(box);
  else byId("dock").prepend(box);
  box.hidden = false;
}

export const clearError = () => (box.hidden = true);

on("dismiss", "click", clearError);
