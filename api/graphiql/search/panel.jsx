import { MagnifyingGlassIcon, PanelHeader, SearchInput, useGraphiQL } from "@graphiql/react";
import { useEffect, useState } from "react";
import { CopyId } from "../copy-id.jsx";
import { EXAMPLES } from "../examples.js";
import { Pages } from "../pages.jsx";
import { useOpenQuery } from "../tabs/use-open-query.js";
import { toolOf } from "../words.js";
import { FirstSteps } from "./first-steps.jsx";
import { lineageOf } from "./lineage-of.js";
import "./panel.css";

const PAUSE_MILLISECONDS = 200;
const SEARCH = `query SearchPanel($text: String!, $after: String) {
  search(text: $text, first: 30, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes {
      entity {
        __typename id name
        ... on Asset { label kind system { name } }
        ... on Column { asset { name } }
        ... on Job { producer technology { name } }
      }
    }
  }
}`;

/** A plugin of GraphiQL: the way from a few letters to an entity's lineage and its id. */
export function searchPlugin(server) {
  // The panel is made anew each time that it opens.
  const memory = { text: "" };
  return { title: "Search", icon: MagnifyingGlassIcon, content: () => <Panel server={server} memory={memory} /> };
}

function Panel({ server, memory }) {
  const open = useOpenQuery();
  // A hit needs the editor to be opened, and the schema to be drawn.
  const isReady = useGraphiQL((state) => Boolean(state.queryEditor && (state.schema || state.fetchError)));
  const [typed, setTyped] = useState(memory.text);
  const [text, setText] = useState(typed.trim());
  const [attempt, setAttempt] = useState(0);
  function again() {
    setText(typed.trim());
    setAttempt(attempt + 1);
  }
  useEffect(() => {
    memory.text = typed;
    const timer = setTimeout(setText, PAUSE_MILLISECONDS, typed.trim());
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <div className="search" data-ready={isReady}>
      <PanelHeader title="Search" subtitle="Click a hit to draw its lineage." />
      <SearchInput
        type="search"
        aria-label="Search the lineage"
        placeholder="Table, column, job or system"
        autoFocus
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && again()}
      />
      <div className="search-hits">
        <Pages
          key={`${attempt} ${text}`}
          load={async (after) => (await server.ask(SEARCH, { text, after })).search}
          empty={text ? "Nothing matches. Each word must begin a word of a name." : <FirstSteps onDone={again} />}
        >
          {(hits) => (
            <ul aria-label="Hits">
              {hits.map(({ entity }, index) => (
                <Hit key={index} entity={entity} onOpen={() => open(lineageOf(entity.__typename, entity.id))} />
              ))}
            </ul>
          )}
        </Pages>
      </div>
      <nav className="search-examples" aria-label="Examples">
        <span className="quiet">Examples</span>
        {Object.entries(EXAMPLES).map(([name, query]) => (
          <button key={name} className="link" onClick={() => open(query)}>
            {name}
          </button>
        ))}
      </nav>
    </div>
  );
}

function Hit({ entity, onOpen }) {
  const { id, name, label, kind, system, asset, __typename: type } = entity;
  const noun = type === "SystemOfRecord" ? "system" : (kind ?? type).toLowerCase();
  const place = [label && label !== name && name, system?.name, asset?.name, toolOf(entity)].filter(Boolean);
  return (
    <li>
      <button className="search-hit" title={[name, system?.name ?? asset?.name].join("\n")} onClick={onOpen}>
        <strong>{label ?? name}</strong>
        <span className="quiet">{[noun, ...place].join(" · ")}</span>
      </button>
      <CopyId id={id} />
    </li>
  );
}
