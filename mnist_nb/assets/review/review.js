// Lists the cells, the least confident first, keeps the edits, and writes the downloads.

const BATCH_SIZE = 100; // list items that are added at a time
const job = JSON.parse(document.querySelector("#job").textContent);
const records = [...document.querySelectorAll(".record")].map((element) => JSON.parse(element.textContent));
const list = document.querySelector("#items");

// Values to check come first. A table's words follow them, and empty cells come last.
function getPriority(cell) {
  if (cell.status === "ok") return cell.text ? 2 : 3;
  return cell.status === "unsure" || job.isForm ? 0 : 1;
}

const items = records
  .flatMap((record) => Object.entries(record.cells).map(([name, cell]) => Object.assign(cell, { name, record })))
  .map((cell, id) => Object.assign(cell, { id, priority: getPriority(cell) }))
  .sort((a, b) => a.priority - b.priority || a.confidence - b.confidence);

// Edits

const edits = loadEdits(); // cell id to {text, isConfirmed}
const getText = (cell) => (edits[cell.id]?.text ?? cell.text).trim();
const isConfirmed = (cell) => edits[cell.id]?.isConfirmed ?? false;
const getStatus = (cell) => (isConfirmed(cell) ? "ok" : cell.status);
let hasUnsavedEdits = false;

function loadEdits() {
  try {
    return JSON.parse(localStorage.getItem(job.id)) ?? {};
  } catch {
    return {};
  }
}

function storeEdit(cell, edit) {
  edits[cell.id] = edit;
  try {
    localStorage.setItem(job.id, JSON.stringify(edits));
  } catch {
    hasUnsavedEdits = true; // storage is blocked or full, so leaving the page asks first
  }
  for (const other of Object.values(cell.record.cells)) if (other.element) updateItem(other);
  updateProgress();
}

// Checks

const TOLERANCE = 1e-7;
const OPERATORS = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b,
  "==": (a, b) => Math.abs(a - b) < TOLERANCE, "!=": (a, b) => Math.abs(a - b) >= TOLERANCE,
  "<": (a, b) => b - a >= TOLERANCE, "<=": (a, b) => a - b < TOLERANCE,
  ">": (a, b) => a - b >= TOLERANCE, ">=": (a, b) => b - a < TOLERANCE,
};

/** Returns a date as the number YYYYMMDD. */
function parseDate(text, order) {
  const digits = /^\d+$/.test(text) ? "{2}" : "{1,2}";
  const groups = [...order].map((part) => (part === "y" ? "(?<y>\\d{4}|\\d{2})" : `(?<${part}>\\d${digits})`));
  const { y, m, d } = text.match(`^${groups.join("[-/.]?")}$`)?.groups ?? {};
  return (+y + (y?.length === 2 ? (y < 69 ? 2000 : 1900) : 0)) * 10000 + m * 100 + +d;
}

/** Returns the number that a check uses: 0 for an empty cell, and NaN for an unreadable one. */
function parseValue(cell) {
  const text = getText(cell).replaceAll(" ", ""), field = job.fields[job.cellNames.indexOf(cell.name)];
  if (!text) return getStatus(cell) === "no-digit" ? NaN : 0;
  return field.type === "date" ? parseDate(text, field.order) : Number(text.replace(",", "."));
}

function evaluateExpression([kind, ...operands], record) {
  if (kind === "field") return parseValue(record.cells[operands[0]]);
  if (kind === "number") return Number(operands[0]);
  return OPERATORS[kind](...operands.map((operand) => evaluateExpression(operand, record)));
}

function findFailedChecks(record) {
  if (record.error) return [];
  return job.checks.filter((check) => !check.comparisons.every((comparison) => evaluateExpression(comparison, record)));
}

// The list

function updateItem(cell) {
  const { element } = cell;
  const failed = findFailedChecks(cell.record).filter((check) => check.field_names.includes(cell.name));
  const prediction = cell.text ? `${cell.status} ${Math.floor(100 * cell.confidence)}%` : cell.status.replace("ok", "empty");
  element.dataset.status = isConfirmed(cell) ? "confirmed" : cell.status;
  element.querySelector(".status").textContent = isConfirmed(cell) ? "confirmed" : prediction;
  element.querySelector(".checks").textContent = failed.map((check) => `Fails ${check.text}`).join("; ");
}

function updateProgress() {
  const flagged = items.filter((cell) => cell.priority === 0);
  document.querySelector("#progress").textContent =
    `${flagged.filter(isConfirmed).length} of ${flagged.length} flagged values confirmed · ${items.length} cells in all`;
  document.querySelector("#download-labels").disabled = !items.some(isLabelled);
}

function handleKey(event, index) {
  const cell = items[index], input = event.target;
  const step = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1, Escape: 0 }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  if (event.key === "Enter") storeEdit(cell, { text: input.value, isConfirmed: true });
  if (event.key === "Escape") {
    input.value = cell.text;
    storeEdit(cell, undefined);
  }
  focusItem(index + step);
}

function appendItems() {
  for (const cell of items.slice(list.children.length, list.children.length + BATCH_SIZE)) {
    const index = list.children.length, [source, page, table, row] = cell.record.position;
    const element = (cell.element = document.querySelector("#item").content.firstElementChild.cloneNode(true));
    const input = element.querySelector("input"), name = job.isForm ? cell.name : `table ${table}, ${cell.name}${row}`;
    element.querySelector("img").src = `data:image/jpeg;base64,${cell.preview}`;
    element.querySelector(".name").textContent = name;
    element.querySelector(".source").textContent = `${source}, page ${page}`;
    input.ariaLabel = `${name}, ${source}, page ${page}`;
    input.value = getText(cell);
    input.addEventListener("input", () => storeEdit(cell, { text: input.value, isConfirmed: true }));
    input.addEventListener("keydown", (event) => handleKey(event, index));
    updateItem(cell);
    list.append(element);
  }
}

function focusItem(index) {
  if (!items[index]) return;
  while (!items[index].element) appendItems();
  const input = items[index].element.querySelector("input");
  input.focus();
  input.select();
}

// Downloads

const matchesFully = (pattern, text) => new RegExp(`^(?:${pattern})$`).test(text);
const isLabelled = (cell) => isConfirmed(cell) && cell.crop && /^(?=.*\d)[\d.,+/:() -]+$/.test(getText(cell));

/** Returns a record's values in the order of the header: cells, and strings or numbers. */
function arrangeRecord(record) {
  const cells = job.cellNames.map((name) => (Object.hasOwn(record.cells, name) ? record.cells[name] : ""));
  const review = cells.filter((cell) => cell && getStatus(cell) !== "ok").map((cell) => cell.name).join("; ");
  const failedChecks = job.isForm ? [findFailedChecks(record).map((check) => check.text).join("; ")] : [];
  return [...record.position, ...cells, review, ...failedChecks, record.error];
}

function formatCsv(rows) {
  const quote = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return rows.map((row) => `${row.map(quote).join(",")}\n`).join("");
}

function formatCsvValue(value) {
  const text = value.record ? getText(value) : String(value);
  return /^ *[-=+@\t\r]/.test(text) && !matchesFully(job.signedNumber, text) ? `'${text}` : text;
}

function formatXlsxValue(value) {
  if (!value.record) return { text: String(value), isNumber: typeof value === "number" };
  const type = job.fields[job.cellNames.indexOf(value.name)]?.type, text = getText(value);
  const number = type === "decimal" ? text.replace(",", ".") : text;
  const isNumber = !["text", "date"].includes(type) && matchesFully(job.plainNumber, number)
    && number.replace(/\D/g, "").length <= job.maxExactDigits;
  return { text: isNumber ? number : text, isNumber, color: job.statusColors[getStatus(value)] };
}

function downloadBlob(name, blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function downloadCsv() {
  const rows = [job.header, ...records.map(arrangeRecord)].map((row) => row.map(formatCsvValue));
  downloadBlob("corrected.csv", new Blob([formatCsv(rows)]));
}

function downloadXlsx() {
  const arrangeTableRow = ({ position, cells, error }) =>
    error ? [...position.slice(0, 2), error] : job.cellNames.flatMap((name) => cells[name] ?? []);
  const sheets = Map.groupBy(records, (record) => record.sheet);
  for (const [name, group] of sheets) {
    const rows = job.isForm ? [job.header, ...group.map(arrangeRecord)] : group.map(arrangeTableRow);
    sheets.set(name, rows.map((row) => row.map(formatXlsxValue)));
  }
  downloadBlob("corrected.xlsx", createXlsx(sheets, Object.values(job.statusColors)));
}

function downloadLabels() {
  const cells = items.filter(isLabelled), getFileName = (cell) => `${job.id.slice(0, 8)}-${cell.id}.png`;
  const labels = formatCsv([["file", "text"], ...cells.map((cell) => [getFileName(cell), getText(cell)])]);
  const images = cells.map((cell) => [getFileName(cell), Uint8Array.from(atob(cell.crop), (byte) => byte.charCodeAt(0))]);
  if (cells.length) downloadBlob("labelled.zip", createZip([["labels.csv", labels], ...images]));
}

// Start

document.querySelector("#download-csv").addEventListener("click", downloadCsv);
document.querySelector("#download-xlsx").addEventListener("click", downloadXlsx);
document.querySelector("#download-labels").addEventListener("click", downloadLabels);
addEventListener("keydown", (event) => {
  const download = { s: event.shiftKey ? downloadCsv : downloadXlsx, e: downloadLabels }[event.key.toLowerCase()];
  if (!download || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  download();
});
addEventListener("beforeunload", (event) => hasUnsavedEdits && event.preventDefault());
for (const { position: [source, page], error } of records.filter((record) => record.error)) {
  const textContent = error.includes(source) ? error : `${source}, page ${page}: ${error}`;
  document.querySelector("#errors").append(Object.assign(document.createElement("li"), { textContent }));
}
new IntersectionObserver(([entry]) => entry.isIntersecting && appendItems(), { rootMargin: "1000px" })
  .observe(document.querySelector("#end"));
updateProgress();
focusItem(Math.max(items.findIndex((cell) => !isConfirmed(cell)), 0));
