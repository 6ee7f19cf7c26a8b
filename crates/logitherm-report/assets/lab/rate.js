
pages.rate = () => {
  let sheet;
  // Ratings are sent one after another, so that a correction cannot overtake what it corrects.
  let stored = Promise.resolve();

  function scale(sample, criterion, who, manner) {
    const given = sample[`${manner}s`][criterion];
    const count = manner === "rank" ? sheet.samples.length : 5;
    const choice = (_, at) =>
      el("label", { className: "inline" }, el("input", { type: "radio", name: sample.id + criterion, value: at + 1, checked: given === at + 1 }), at + 1);
    const group = el("fieldset", {}, el("legend", {}, criterion), ...Array.from({ length: count }, choice));
    const mark = { ...who, sheet: sheet.number, id: sample.id, criterion };
    group.onchange = ({ target }) => {
      const failed = (error) => {
        target.checked = false;
        say(`That rating was not stored: ${error.message}`, true);
      };
      stored = stored.then(() => post("rating", { ...mark, [manner]: Number(target.value) })).catch(failed);
    };
    group.onkeydown = (event) => {
      const input = /^[1-9]$/.test(event.key) && !event.ctrlKey && !event.metaKey && $(`[value="${event.key}"]`, group);
      if (!input) return;
      input.click();
      const groups = [...document.querySelectorAll("#sheet fieldset")];
      (groups[groups.indexOf(group) + 1]?.querySelector("input") ?? $("#next-sheet")).focus();
    };
    return group;
  }

  const load = action(async (signal, number) => {
    await stored;
    const who = { run: Number($("#rated-run").value), rater: $("#rater").value };
    sheet = await api("sheet", { ...who, number: typeof number === "number" ? number : null }, signal);
    const manner = sheet.can_rank ? $("#manner").value : "score";
    const card = (sample, at) =>
      el(
        "article",
        { className: "card" },
        el("header", {}, el("b", {}, `Text ${"ABCDEFGHI"[at]}`), el("span", { className: "badge" }, manner === "rank" ? "1 is best" : "5 is best")),
        el("p", { className: "text" }, sample.text || "(empty)"),
        ...sheet.criteria.map((criterion) => scale(sample, criterion, who, manner)),
      );
    $("#rated-prompt").textContent = sheet.prompt;
    $("#sheet").replaceChildren(...sheet.samples.map(card));
    $("#paging").hidden = false;
    const done = sheet.finished === sheet.sheets ? "All are finished. Thank you." : `${sheet.finished} finished.`;
    $("#progress").textContent = `Sheet ${sheet.number + 1} of ${sheet.sheets}. ${done}`;
    // The prompt and the start of the text are to be read first.
    scrollTo(0, 0);
    $("#sheet input").focus({ preventScroll: true });
  });
  $("#begin").onsubmit = load;
  $("#previous-sheet").onclick = () => load((sheet.number + sheet.sheets - 1) % sheet.sheets);
  $("#next-sheet").onclick = () => load((sheet.number + 1) % sheet.sheets);
};
