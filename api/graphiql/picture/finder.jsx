import { useState } from "react";

/** Goes to the first box with the typed text in its name. Enter goes to the next. */
export function Finder({ boxes, onFind }) {
  const [{ text, turn }, setSearch] = useState({ text: "", turn: 0 });
  const matching = (text) => (text ? boxes.filter((box) => box.name.toLowerCase().includes(text.toLowerCase())) : []);

  function find(text, turn) {
    const found = matching(text);
    setSearch({ text, turn });
    onFind(found[turn % found.length]?.id ?? null);
  }
  const count = matching(text).length;
  return (
    <div className="picture-finder">
      {text && <span>{count ? `${(turn % count) + 1} of ${count}` : "No match"}</span>}
      <input
        type="search"
        aria-label="Find in the picture"
        placeholder="Find"
        value={text}
        onChange={(event) => find(event.target.value, 0)}
        onKeyDown={(event) => event.key === "Enter" && find(text, turn + 1)}
      />
    </div>
  );
}
