import { SegmentedControl, usePortalContainer } from "@graphiql/react";
import { useState } from "react";
import { createPortal } from "react-dom";
import { Picture } from "./picture.jsx";
import { useAnswer } from "./use-answer.js";
import "./pane.css";

const SIZES = [
  { value: "hidden", label: "Hide" },
  { value: "split", label: "Split" },
  { value: "full", label: "Full" },
];

/** Lies under both the editor and the JSON, since lineage is wide. It is there only while the answer has a graph. */
export function Pane() {
  const answer = useAnswer();
  const session = usePortalContainer()?.querySelector(".graphiql-sessions");
  const [size, setSize] = useState("split");
  const [share, setShare] = useState(0.6);
  if (!answer || !session) return null;

  function drag(event) {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const { bottom, height } = session.getBoundingClientRect();
    setShare(Math.min(0.9, Math.max(0.2, (bottom - event.clientY) / height)));
  }
  const sizes = <SegmentedControl ariaLabel="Size of the picture" options={SIZES} value={size} onChange={setSize} />;
  return createPortal(
    <section className="picture" aria-label="Picture" data-size={size} style={{ "--share": share }}>
      <div
        className="picture-sash"
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={drag}
      />
      <Graphs key={answer.id} answer={answer} sizes={sizes} />
    </section>,
    session,
  );
}

function Graphs({ answer: { server, walks, error }, sizes }) {
  // A graph that is known to have no links makes a poor start.
  const firstLinked = walks.findIndex((walk) => walk.linkCount !== 0);
  const [chosen, setChosen] = useState(Math.max(firstLinked, 0));
  const [tools, setTools] = useState(null);
  return (
    <>
      <header className="picture-bar">
        {walks.length > 1 ? (
          <select aria-label="Graph" value={chosen} onChange={(event) => setChosen(event.target.value)}>
            {walks.map((walk, index) => (
              <option key={index} value={index}>
                {index + 1} of {walks.length}: {titleOf(walk)}
                {walk.linkCount === 0 && " (no links)"}
              </option>
            ))}
          </select>
        ) : (
          <h2>{error ? "Picture" : titleOf(walks[0])}</h2>
        )}
        <div className="picture-tools" ref={setTools} />
        {sizes}
      </header>
      {error ? (
        <p className="picture-message" role="alert">
          {error.message}
        </p>
      ) : (
        <Picture key={chosen} server={server} walk={walks[chosen]} tools={tools} />
      )}
    </>
  );
}

const titleOf = ({ key, ownerName }) => (ownerName ? `${key} of ${ownerName}` : key);
