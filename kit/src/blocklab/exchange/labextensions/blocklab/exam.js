// JupyterLab during an exam: the server's clock, saving without being asked, and Finish.
import { Draft } from "./drafts.js";
import { Dialog, Notification, ServerConnection, Widget, ask, element, sleep, warning } from "./lab.js";

const SAVE_EVERY_MS = 2000;
const ASK_EVERY_MS = 10_000;
const PATIENCE_MS = 8000;
const WARNINGS = [5, 1]; // minutes before the end
const OFFLINE = "No connection. Your edits are kept in this browser.";

const settings = ServerConnection.makeSettings();
const otherTabs = new BroadcastChannel(`blocklab exam ${settings.baseUrl}`);
const twoDigits = (number) => String(number).padStart(2, "0");

/** A tab from before Start would reach the exam's server, with no clock. Its edits stay in it. */
export function makeWayForExams() {
  const cover = element(
    "dialog",
    { className: "blocklab-cover" },
    element("h2", {}, "Your exam is in another tab"),
    element("p", {}, "Write it there, where it has the clock and saves itself. This tab cannot save your homework until the exam is over."),
    element("button", { className: "jp-mod-styled", onclick: () => cover.close() }, "My exam is over"),
  );
  otherTabs.onmessage = () => cover.open || document.body.appendChild(cover).showModal();
}

export class Sitting {
  drafts = [];
  offset = performance.timeOrigin; // of the server's clock from this page's, which no change of the computer's moves
  ends = null;
  asked = -Infinity;
  isOnline = true;
  warned = new Set();

  constructor(app, exam) {
    Object.assign(this, { app, exam });
    this.clock = element("strong", { role: "timer" });
    this.status = element("span", { role: "status" });
    this.finishButton = element("button", { className: "jp-mod-styled jp-mod-accept", onclick: () => this.finish() }, "Finish");
    const page = element("a", { href: this.way("course/exams/" + encodeURIComponent(exam.id)), target: "_blank", rel: "noopener" }, "Exam page");
    const bar = new Widget({ node: element("div", { className: "blocklab-exam" }, this.status, page, this.clock, this.finishButton) });
    bar.id = "blocklab-exam";
    app.shell.add(bar, "top", { rank: 1000 });
    app.docRegistry.addWidgetExtension("Notebook", { createNew: (_, context) => this.guard(context) });
    setInterval(() => this.show(), 250);
    this.keepSaving();
    otherTabs.postMessage(exam.id);
  }

  now = () => performance.now() + this.offset;

  way(path) {
    const { hubHost, hubPrefix } = this.app.paths.urls;
    return `${hubHost ?? ""}${hubPrefix}${path}`;
  }

  guard(context) {
    if (!this.drafts.some((draft) => draft.context === context)) {
      this.drafts.push(new Draft(context, `${settings.baseUrl} ${this.exam.id} ${this.exam.began}`, this.now));
    }
    return { isDisposed: false, dispose() {} };
  }

  get unsaved() {
    const files = [...this.app.shell.widgets("main")].map((widget) => widget.context).filter((context) => context?.model.dirty);
    const notebooks = this.drafts.filter((draft) => draft.isUnsaved).map((draft) => draft.context);
    return [...new Set([...notebooks, ...files])].filter((context) => context.contentsModel?.writable);
  }

  show() {
    const status = !this.isOnline ? OFFLINE : this.unsaved.length ? "Saving…" : "Saved";
    if (this.status.textContent !== status) this.status.textContent = status;
    this.status.className = this.isOnline ? "" : "blocklab-urgent";
    // Lab's own complaints about the connection would keep the student from writing.
    if (!this.isOnline && !this.finishButton.disabled) Dialog.flush();
    if (this.ends === null) return;
    const left = Math.max(0, Math.ceil((this.ends - this.now()) / 1000));
    const time = `${Math.floor(left / 3600)}:${twoDigits(Math.floor(left / 60) % 60)}:${twoDigits(left % 60)}`;
    this.clock.textContent = left ? `${time} left` : "Time is up";
    this.clock.className = left <= 60 * WARNINGS[0] ? "blocklab-urgent" : "";
    for (const minutes of WARNINGS) {
      if (left > 60 * minutes) this.warned.delete(minutes);
      else if (left > 60 * minutes - 15 && !this.warned.has(minutes)) {
        this.warned.add(minutes);
        Notification.warning(`${minutes} minute${minutes > 1 ? "s" : ""} left.`, { autoClose: 8000 });
      }
    }
  }

  async keepSaving() {
    for (;;) {
      const isTimeUp = () => this.ends !== null && this.now() >= this.ends;
      const isDue = !this.isOnline || isTimeUp() || this.now() - this.asked > ASK_EVERY_MS;
      const hasFailed = this.unsaved.length && (await this.send("alive")) && !(await this.save());
      // If not for the connection, Lab is saying why, and must not say so every moment.
      if (hasFailed && (await this.send("alive"))) await sleep(ASK_EVERY_MS);
      if (isDue && (await this.send("clock")) && isTimeUp()) return this.leave();
      const untilTheEnd = this.ends === null || isTimeUp() ? Infinity : this.ends - this.now();
      await sleep(Math.min(SAVE_EVERY_MS, untilTheEnd));
    }
  }

  /** Gives whether all was saved. */
  async save() {
    const owned = Promise.allSettled(this.drafts.map((draft) => draft.own(this.app.serviceManager.contents)));
    const saves = owned.then(() => Promise.all(this.unsaved.map((context) => context.save())));
    return Promise.race([saves.then(() => true, () => false), sleep(PATIENCE_MS)]);
  }

  /** To the student's server (exam_routes.py). Gives whether it was answered. */
  async send(route, method = "GET") {
    const init = { method, signal: AbortSignal.timeout(PATIENCE_MS) };
    const response = await ServerConnection.makeRequest(`${settings.baseUrl}blocklab-exam/${route}`, init, settings).catch(() => null);
    // The hub is there, and this server is not. The hub knows whether there is to be another.
    if ([403, 404, 424].includes(response?.status)) this.leave();
    const answer = response?.ok ? await response.json().catch(() => null) : null;
    this.isOnline = answer !== null;
    if (answer?.ends) {
      this.offset = Date.parse(answer.now) - performance.now();
      this.ends = Date.parse(answer.ends);
      this.asked = this.now();
    }
    return this.isOnline && !answer.unsure && !answer.refused;
  }

  async finish() {
    if (this.finishButton.disabled) return;
    this.finishButton.disabled = true;
    const effect = element("p", {}, "Your paper is saved and handed in. You cannot go back to it.");
    if (await ask(`Finish ${this.exam.id}?`, [effect], "Finish")) {
      if ((await this.send("alive")) && (await this.save()) && (await this.send("finish", "POST"))) return this.leave();
      await ask("Not finished", [warning("Your paper could not be saved and handed in just now. Try again, or ask the proctor.")]);
    }
    this.finishButton.disabled = false;
  }

  leave() {
    // Lab would ask about unsaved edits, which the drafts hold.
    addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), { capture: true });
    location.replace(this.way(`exam?exam=${encodeURIComponent(this.exam.id)}`));
  }
}
