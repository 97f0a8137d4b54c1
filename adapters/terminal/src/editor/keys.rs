//! Emacs keys, with Tab to complete and Ctrl-C to stop.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use reedline::{EditCommand, EditMode, Emacs, PromptEditMode, ReedlineEvent, ReedlineRawEvent};

use super::{Chat, complete};

pub struct Keys {
    chat: Chat,
    emacs: Emacs,
}

impl Keys {
    pub fn new(chat: Chat) -> Keys {
        let mut bindings = reedline::default_emacs_keybindings();
        let tab = ReedlineEvent::UntilFound(vec![
            ReedlineEvent::Menu(complete::MENU.into()),
            ReedlineEvent::MenuNext,
        ]);
        bindings.add_binding(KeyModifiers::NONE, KeyCode::Tab, tab);
        bindings.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, ReedlineEvent::MenuPrevious);
        Keys { chat, emacs: Emacs::new(bindings) }
    }

    /// Stopping a turn leaves what has been typed meanwhile.
    fn interrupt(&self) -> ReedlineEvent {
        let mut state = self.chat.state();
        state.catch_up();
        if state.view.is_busy() {
            self.chat.console.submit("/stop".into());
            return ReedlineEvent::Repaint;
        }
        state.hint = Some("Ctrl-D leaves");
        let clear =
            ReedlineEvent::Multiple(vec![ReedlineEvent::Esc, ReedlineEvent::Edit(vec![EditCommand::Clear])]);
        // A history search takes only the second.
        ReedlineEvent::UntilFound(vec![clear, ReedlineEvent::Esc])
    }
}

impl EditMode for Keys {
    fn parse_event(&mut self, event: ReedlineRawEvent) -> ReedlineEvent {
        self.chat.state().hint = None;
        match Event::from(event) {
            Event::Key(KeyEvent { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, .. }) => {
                self.interrupt()
            }
            event => ReedlineRawEvent::try_from(event)
                .map_or(ReedlineEvent::None, |event| self.emacs.parse_event(event)),
        }
    }

    fn edit_mode(&self) -> PromptEditMode {
        PromptEditMode::Emacs
    }
}
