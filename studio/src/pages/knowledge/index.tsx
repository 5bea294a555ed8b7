import './knowledge.css';
import { Route, Routes } from 'react-router';
import { Base } from './base';
import { Bases } from './bases';
import { DocumentPage } from './document';

export default function Knowledge() {
  return (
    <Routes>
      <Route path=":name" Component={Base} />
      <Route path=":name/document" Component={DocumentPage} />
      <Route path="*" Component={Bases} />
    </Routes>
  );
}
