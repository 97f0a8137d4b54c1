//! Emacs keys, and Baton's own: to complete, to end a turn, and to see what is folded.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use reedline::{EditCommand, EditMode, Emacs, PromptEditMode, ReedlineEvent, ReedlineRawEvent};

use super::{Chat, complete};

pub struct Keys {
    chat: Chat,
    emacs: Emacs,
    /// A menu or a history search may be open, which the next Esc is for.
    in_menu: bool,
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
        Keys { chat, emacs: Emacs::new(bindings), in_menu: false }
    }

    /// `false` if no turn is running. What has been typed meanwhile stays.
    fn interrupt(&self) -> bool {
        let mut state = self.chat.state();
        state.catch_up();
        if state.view.is_busy() {
            self.chat.console.interrupt();
        }
        state.view.is_busy()
    }

    /// The pastes in the line if it has any, and otherwise a call's result.
    fn unfold(&self) -> ReedlineEvent {
        let mut state = self.chat.state();
        let expanded = self.chat.pastes.expand(&state.line);
        if expanded != state.line {
            state.view.show_text(&expanded);
        } else if !state.view.unfold() {
            state.hint = Some("No more results to show");
        }
        ReedlineEvent::Repaint
    }

    fn toggle_reasoning(&self) -> ReedlineEvent {
        let mut state = self.chat.state();
        let is_shown = state.view.toggle_reasoning();
        state.hint = Some(if is_shown { "Reasoning is shown" } else { "Reasoning is hidden" });
        ReedlineEvent::Repaint
    }

    fn clear(&self) -> ReedlineEvent {
        self.chat.state().hint = Some("Ctrl-D leaves");
        let clear =
            ReedlineEvent::Multiple(vec![ReedlineEvent::Esc, ReedlineEvent::Edit(vec![EditCommand::Clear])]);
        // A history search takes only the second.
        ReedlineEvent::UntilFound(vec![clear, ReedlineEvent::Esc])
    }
}

impl EditMode for Keys {
    fn parse_event(&mut self, event: ReedlineRawEvent) -> ReedlineEvent {
        self.chat.state().hint = None;
        let event = Event::from(event);
        if let Event::Paste(text) = &event {
            return ReedlineEvent::Edit(vec![EditCommand::InsertString(self.chat.pastes.fold(text))]);
        }
        if let Event::Key(KeyEvent { code, modifiers, .. }) = event {
            let was_in_menu = self.in_menu;
            match (code, modifiers) {
                (KeyCode::Tab, _) | (KeyCode::Char('r'), KeyModifiers::CONTROL) => self.in_menu = true,
                (KeyCode::Enter | KeyCode::Esc, _) => self.in_menu = false,
                _ => {}
            }
            match (code, modifiers) {
                (KeyCode::Char('c'), KeyModifiers::CONTROL) if self.interrupt() => {
                    return ReedlineEvent::Repaint;
                }
                (KeyCode::Char('c'), KeyModifiers::CONTROL) => return self.clear(),
                (KeyCode::Char('o'), KeyModifiers::CONTROL) => return self.unfold(),
                (KeyCode::Char('t'), KeyModifiers::CONTROL) => return self.toggle_reasoning(),
                (KeyCode::Esc, _) if !was_in_menu && self.interrupt() => return ReedlineEvent::Repaint,
                _ => {}
            }
        }
        ReedlineRawEvent::try_from(event).map_or(ReedlineEvent::None, |event| self.emacs.parse_event(event))
    }

    fn edit_mode(&self) -> PromptEditMode {
        PromptEditMode::Emacs
    }
}
