// Asking an admin to confirm an order, and for its reason.

import { causeOf } from "./api.js";
import { byId, h } from "./dom.js";

const TOAST_MS = 5000;
let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/**
 * Stays open, with the cause, if `send` fails.
 * @param {{verb: string, subject: string, effect: string, grave?: boolean, outcome: string,
 *   send: (reason: string) => Promise<unknown>}} order A grave one needs a reason.
 */
export function confirmOrder({ verb, subject, effect, grave, outcome, send }) {
  const reason = h("input", {
    id: "reason",
    maxlength: "250",
    required: grave,
    autocomplete: "off",
  });
  const error = h("p", { class: "error", role: "alert" });
  const submit = h("button", { type: "submit", class: grave ? "primary danger" : "primary" }, verb);
  const cancel = h("button", { type: "button" }, "Cancel");
  const form = h(
    "form",
    "",
    h("h2", { id: "question" }, `${verb} ${subject}?`),
    h("p", "hint", effect),
    h("label", "", grave ? "Reason" : "Reason (optional)", reason),
    error,
    h("div", "actions", cancel, submit),
  );
  const dialog = h("dialog", { class: "card", "aria-labelledby": "question" }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await send(reason.value);
      dialog.close();
      toast(outcome);
    } catch (failure) {
      error.textContent = causeOf(failure);
      submit.disabled = false;
    }
  };
  cancel.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  byId("app").append(dialog);
  dialog.showModal();
}
