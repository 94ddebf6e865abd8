// Where the buttons are: on a notebook's toolbar, in the Course menu and in the Assignment List.
import { freshCopy, handIn } from "./actions.js";
import { Sitting, makeWayForExams } from "./exam.js";
import { ToolbarButton, courseOf, element, exam } from "./lab.js";
import { queueSaves, saveFolder, saveWhenAsked } from "./saving.js";

const FETCHED_ROW = "#fetched_assignments_list > .list_item";

// An assignment goes by the path of its folder.
const fromNotebook = (action, app, path) => action(app, path.split("/", courseOf(path) ? 2 : 1).join("/"), path);
const listedCourse = () => courseOf(`${document.getElementById("course_list_default")?.textContent}/`);
// A second line there is news of a correction.
const idOf = (row) => row.querySelector(".assignment-notebooks-link").firstChild.textContent;
const assignmentOf = (row) => [listedCourse(), idOf(row)].filter(Boolean).join("/");

function addCommands(app) {
  const current = () => app.shell.currentWidget?.context?.path;
  const commands = {
    "blocklab:hand-in": ["Submit This Assignment", handIn],
    "blocklab:fresh-copy": ["Get a Fresh Copy", freshCopy],
  };
  for (const [id, [label, action]] of Object.entries(commands)) {
    app.commands.addCommand(id, {
      label,
      isEnabled: () => Boolean(current()?.endsWith(".ipynb")) && courseOf(current()) !== undefined,
      execute: () => fromNotebook(action, app, current()),
    });
  }
}

function addToDocuments(app) {
  const nothingToDispose = { isDisposed: false, dispose() {} };
  app.docRegistry.addWidgetExtension("Editor", {
    createNew(_, context) {
      queueSaves(context);
      return nothingToDispose;
    },
  });
  app.docRegistry.addWidgetExtension("Notebook", {
    createNew(notebook, context) {
      queueSaves(context);
      if (courseOf(context.path) === undefined) return nothingToDispose;
      const button = new ToolbarButton({
        className: "blocklab-submit",
        label: "Submit",
        tooltip: "Save this assignment and hand it in",
        onClick: () => fromNotebook(handIn, app, context.path),
      });
      notebook.toolbar.insertItem(0, "blocklab-submit", button); // a narrow toolbar hides its end
      return button;
    },
  });
}

/** nbgrader's list has no hooks, so its clicks are caught on their way down. */
function takeOverAssignmentList(app) {
  const onClick = async (event) => {
    const button = event.target.closest?.(`${FETCHED_ROW} button`);
    if (!button || listedCourse() === undefined) return;
    event.stopPropagation();
    const assignment = assignmentOf(button.closest(FETCHED_ROW));
    if (button.matches(".btn-primary")) return handIn(app, assignment);
    if (button.matches(".blocklab-fresh")) return freshCopy(app, assignment);
    button.disabled = true; // Validate
    const unsaved = await saveFolder(app, assignment);
    button.disabled = false;
    if (!unsaved.length) button.onclick();
  };
  document.addEventListener("click", onClick, { capture: true });

  const addButtons = () => {
    if (listedCourse() === undefined) return;
    for (const name of document.querySelectorAll(`${FETCHED_ROW} .assignment-notebooks-link:only-child`)) {
      const title = "Start again from the released files. Your work so far is kept.";
      // Beside the name, where a hurried click on Submit cannot land on it.
      name.after(element("button", { className: "btn btn-default btn-xs blocklab-fresh", title }, "Fresh copy"));
    }
  };
  const rows = new MutationObserver(addButtons);
  app.shell.layoutModified.connect(() => {
    const list = document.getElementById("fetched_assignments_list");
    if (list) rows.observe(list, { childList: true });
    addButtons();
  });
}

export const plugin = {
  id: "blocklab:hand-in",
  description: "Saves an assignment, hands it in, and shows the receipt and the feedback.",
  autoStart: true,
  activate(app) {
    addCommands(app);
    addToDocuments(app);
    takeOverAssignmentList(app);
    saveWhenAsked(app);
    if (exam) new Sitting(app, exam);
    else makeWayForExams();
  },
};
