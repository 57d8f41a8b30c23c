// Asks the user for the server's secret, and stores it for this tab only.

import { byId } from "./dom.js";
import { setOutage } from "./state.js";

export const storedSecret = () => sessionStorage.getItem("secret");

/** @type {Promise<void> | undefined} */
let login;

/** @param {boolean} wasWrong */
export function askForSecret(wasWrong) {
  setOutage("the server asks for its secret", "needs the secret");
  login ??= new Promise((resolve) => {
    const [dialog, input] = [byId("login", HTMLDialogElement), byId("secret", HTMLInputElement)];
    const hint = wasWrong ? "That secret is wrong." : "Paste the contents of its --secret-file.";
    byId("login-hint").textContent = hint;
    byId("login-form", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("secret", input.value.trim());
      input.value = "";
      dialog.close();
    };
    dialog.onclose = () => {
      login = undefined;
      resolve();
    };
    dialog.showModal();
  });
  return login;
}
